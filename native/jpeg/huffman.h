// The entropy decoder of baseline JPEGs. It is most of a photograph's cost.
//
// One lookup gives up to two coefficients, and the inner loop has no unpredictable branch but the end of a block.
#pragma once

#include <array>
#include <cstdint>

#include "jpeg/bit_stream.h"
#include "jpeg/block.h"

namespace feedline {

// A code as a file states it.
struct HuffmanCode {
  std::array<uint8_t, 17> counts{};  // of the codes of each length
  std::array<uint8_t, 256> symbols{};
  bool operator==(const HuffmanCode& other) const { return counts == other.counts && symbols == other.symbols; }
};

// What some bits stand for: perhaps a first coefficient that lies wholly within them, and a last one of which at
// least the code and the sign do. The last one's value is `(window << lead >> down) + bias`.
struct alignas(8) HuffmanEntry {
  uint8_t bits;           // that both take; 0 where the code is too long for the table
  uint8_t first_advance;  // along the zigzag
  uint8_t advance;        // of both; past 63 for the end of a block
  uint8_t lead, down;
  int8_t first_value;
  int16_t bias;
};

// The most bits by which blocks are passed over at a time.
constexpr int kWidestSkip = 12;

template <int kBits>
class HuffmanTable {
 public:
  static constexpr int kLookahead = kBits;

  // Does nothing if the code is the last one's. False for a code that is invalid, or unfit for 8-bit samples.
  bool build(const HuffmanCode& code, bool is_dc);
  // An entry without bits if no code matches.
  HuffmanEntry long_code(uint64_t window) const;

  std::array<HuffmanEntry, 1 << kBits> singles;

 protected:
  HuffmanCode code_;
  bool built_ = false;
  std::array<int32_t, 17> limit_, offset_;  // for each length: one past its last code, and where its symbols are
};

using DcTable = HuffmanTable<8>;

class AcTable : public HuffmanTable<10> {
 public:
  // As many symbols as some bits hold. Of the last, only the code must lie within them.
  struct alignas(4) Skip {
    uint8_t bits, advance;
    uint8_t advance_before_last;  // past 63 where the first code is too long
    uint8_t unused;
  };

  bool build(const HuffmanCode& code);
  // For passing over blocks, by at least `width` bits at a time. Each more bit doubles the cost of this call.
  void build_skips(int width);

  // The bits of `pairs` again. The next lookup waits only for these, and so few always stay in the cache.
  std::array<uint8_t, 1 << kLookahead> pair_bits;
  std::array<HuffmanEntry, 1 << kLookahead> pairs;
  int skip_width = 0;
  // The table for each width up to that, from the index 1 << width on.
  std::array<Skip, 2 << kWidestSkip> skips;
};

// The blocks of an MCU (minimum coded unit), in the order of the scan.
struct McuLayout {
  struct Member {
    int component;
    const DcTable* dc;
    AcTable* ac;
    Block* target;  // for the first MCU of a run; it must be zero
    int step;       // from one MCU's target to the next one's
    bool only_dc;
  };

  std::array<Member, 6> members;
  int count = 0;
  int skip_width = 0;  // that pays off for this file
};

using DcValues = std::array<uint16_t, 3>;

// Both return false if the data is damaged. `first` counts the MCUs that were stored before these.
bool decode_mcus(const McuLayout& layout, int first, int count, BitStream& stream, DcValues& dc);
bool skip_mcus(const McuLayout& layout, int count, BitStream& stream, DcValues& dc);

}  // namespace feedline
