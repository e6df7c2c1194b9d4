// A piece of a JPEG's scan as plain bits, without the zero byte that the format stuffs in after each 0xFF.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace feedline {

class BitStream {
 public:
  void open(const uint8_t* file, size_t size) { file_ = file, size_ = size; }
  // Continues at this bit of the file. Nothing is unstuffed past the next marker, or past the byte `limit`.
  void seek(size_t bit, size_t limit);
  // The bit of the file that `position` stands for.
  size_t tell();
  // For when `position` has passed `safe`: unstuffs the next piece. False if the data has been overrun.
  bool refill();
  // The offset of the first marker at or after the byte `from`, or the file's size.
  size_t next_marker(size_t from) const;

  const uint8_t* bits() const { return bits_.data(); }

  size_t position = 0;  // in `bits`
  size_t safe = 0;      // an MCU may be decoded from any position up to this

 private:
  static constexpr size_t kPiece = 12 << 10;
  // More than six blocks of the longest symbols, so that the end needs checking only between MCUs.
  static constexpr size_t kLargestMcu = 1600;

  const uint8_t* file_ = nullptr;
  size_t size_ = 0, begin_ = 0, limit_ = 0;
  bool has_more_ = false;
  size_t stuffed_count_ = 0, stuffed_passed_ = 0;
  std::array<uint16_t, kPiece / 2 + 1> stuffed_;  // the bytes of `bits` that were followed by a zero
  std::array<uint8_t, kPiece + kLargestMcu> bits_{};
};

}  // namespace feedline
