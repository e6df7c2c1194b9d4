#include "deferred/sound_jpeg.h"

#include <cstring>

namespace feedline {
namespace {

enum Marker : uint8_t {
  kBaselineFrame = 0xC0,
  kExtendedFrame = 0xC1,
  kHuffmanTables = 0xC4,
  kFirstRestart = 0xD0,
  kEnd = 0xD9,
  kScan = 0xDA,
  kQuantizationTables = 0xDB,
  kRestartInterval = 0xDD,
  kFirstApplication = 0xE0,
  kLastApplication = 0xEF,
  kComment = 0xFE,
};

int word(const uint8_t* at) { return at[0] << 8 | at[1]; }

class Segments : public JpegHeader {
 public:
  // `body` is the segment without its marker and length. False if it is not in order.
  bool read(uint8_t marker, const uint8_t* body, int length) {
    switch (marker) {
      case kBaselineFrame:
      case kExtendedFrame:
        return read_frame(body, length);
      case kHuffmanTables:
        return read_huffman_tables(body, length);
      case kQuantizationTables:
        return read_quantization_tables(body, length);
      case kRestartInterval:
        restarts = length == 2 && word(body);
        return length == 2;
      case kScan:
        return read_scan(body, length);
      default:
        return marker == kComment || (kFirstApplication <= marker && marker <= kLastApplication);
    }
  }

 private:
  bool read_frame(const uint8_t* body, int length) {
    if (components_ || length < 6 || body[0] != 8) return false;
    size = {word(body + 3), word(body + 1)};
    count_ = body[5], components_ = body + 6;
    constexpr int kLongestSide = 65500;
    if (!size.pixels() || size.width > kLongestSide || size.height > kLongestSide) return false;
    if ((count_ != 1 && count_ != 3) || length != 6 + 3 * count_) return false;
    const uint8_t *first = components_, *second = first + 3, *third = first + 6;
    if (first[1] != 0x11 && first[1] != 0x12 && first[1] != 0x21 && first[1] != 0x22) return false;
    if (count_ == 1) return true;
    return second[1] == 0x11 && third[1] == 0x11 && first[0] != second[0] && first[0] != third[0] && second[0] != third[0];
  }

  bool read_quantization_tables(const uint8_t* body, int length) {
    for (; length >= 65 && body[0] < 4; body += 65, length -= 65) {
      has_quantization_[body[0]] = true;
      Table& table = quantization.emplace_back(Table{body[0], {}});
      const uint8_t* step = body + 1;
      for (int diagonal = 0; diagonal < 15; ++diagonal) {
        for (int along = 0; along <= diagonal; ++along) {
          const int y = diagonal % 2 ? along : diagonal - along, x = diagonal - y;
          if (x < 8 && y < 8) table.steps[8 * y + x] = *step++;
        }
      }
    }
    return length == 0;
  }

  bool read_huffman_tables(const uint8_t* body, int length) {
    while (length > 16) {
      const int kind = body[0] >> 4, number = body[0] & 15;
      int symbols = 0;
      for (int bits = 1, codes = 0; bits <= 16; ++bits, codes *= 2) {
        symbols += body[bits], codes += body[bits];
        if (codes >= 1 << bits) return false;  // the code of all ones is reserved
      }
      if (kind > 1 || number > 3 || symbols > 256 || 17 + symbols > length) return false;
      for (int at = 0; at < symbols; ++at)
        if (kind == 0 && body[17 + at] > 15) return false;
      has_huffman_[kind][number] = true;
      body += 17 + symbols, length -= 17 + symbols;
    }
    return length == 0;
  }

  bool read_scan(const uint8_t* body, int length) const {
    if (!components_ || length != 4 + 2 * count_ || body[0] != count_) return false;
    for (int at = 0; at < count_; ++at) {
      const uint8_t* component = components_ + 3 * at;
      const int dc = body[2 + 2 * at] >> 4, ac = body[2 + 2 * at] & 15;
      if (body[1 + 2 * at] != component[0] || dc > 3 || ac > 3 || component[2] > 3) return false;
      if (!has_huffman_[0][dc] || !has_huffman_[1][ac] || !has_quantization_[component[2]]) return false;
    }
    return body[length - 3] == 0 && body[length - 2] == 63 && body[length - 1] == 0;
  }

  const uint8_t* components_ = nullptr;  // of three bytes each: name, sampling, quantization table
  int count_ = 0;
  bool has_quantization_[4] = {}, has_huffman_[2][4] = {};
};

// The byte after the end marker, or null if another marker or the end of the file comes first.
const uint8_t* end_of_scan(const uint8_t* at, const uint8_t* end, bool restarts) {
  for (int restart = 0; at < end; at += 2) {
    at = static_cast<const uint8_t*>(std::memchr(at, 0xFF, end - at - 1));
    if (!at) break;
    if (at[1] == kEnd) return at + 2;
    if (at[1] && !(restarts && at[1] == kFirstRestart + restart++ % 8)) break;
  }
  return nullptr;
}

}  // namespace

JpegHeader read_jpeg_header(const uint8_t* data, size_t size) {
  if (size < 2 || word(data) != 0xFFD8) return {};
  const uint8_t *at = data + 2, *end = data + size;
  Segments header;
  for (uint8_t marker = 0; marker != kScan;) {
    if (end - at < 4 || at[0] != 0xFF) return {};
    marker = at[1];
    const int length = word(at + 2);
    if (length < 2 || length > end - at - 2 || !header.read(marker, at + 4, length - 2)) return {};
    if (marker <= kExtendedFrame || marker >= kFirstApplication) header.described.emplace_back(0xFF00 | marker, at + 2 - data);
    at += 2 + length;
  }
  header.bytes = at - data;
  return header;
}

SoundJpeg check_jpeg(const uint8_t* data, size_t size) {
  const JpegHeader header = read_jpeg_header(data, size);
  const uint8_t* end = header.bytes ? end_of_scan(data + header.bytes, data + size, header.restarts) : nullptr;
  return {end ? static_cast<size_t>(end - data) : 0, header.size};
}

}  // namespace feedline
