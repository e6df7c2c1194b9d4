#include "jpeg/huffman.h"

#include <algorithm>
#include <cstring>

namespace feedline {
namespace {

constexpr int kEnd = 128;
// More than one MCU can consume, so that the end needs checking only after each.
constexpr size_t kPadding = 4096;
// Below this, building the tables would cost more than they save.
constexpr size_t kSmallestScan = 4096;

// From a place in the zigzag to one in the block. A run past the end lands on the last, as in libjpeg.
constexpr std::array<uint8_t, 80> kPlaces = [] {
  std::array<uint8_t, 80> places{};
  int at = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal)
    for (int step = 0; step <= diagonal; ++step) {
      const int y = diagonal % 2 ? step : diagonal - step, x = diagonal - y;
      if (x < 8 && y < 8) places[at++] = y * 8 + x;
    }
  while (at < 80) places[at++] = 63;
  return places;
}();

// At least 57 bits from `position` on, at the top of the word.
inline uint64_t window_at(const uint8_t* data, size_t position) {
  uint64_t word;
  std::memcpy(&word, data + position / 8, 8);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  return word << position % 8;
}

// The signed value of `size` bits at the top of `window`. One that starts with 0 is negative.
inline int value_of(uint64_t window, int size) {
  const int magnitude = static_cast<int>(window >> 1 >> (63 - size));
  return magnitude + (static_cast<int>(~static_cast<int64_t>(window) >> 63) & (1 - (1 << size)));
}

}  // namespace

HuffmanDecoder::Entry HuffmanDecoder::Table::entry(int length, int symbol) const {
  const int size = symbol & 15, run = symbol >> 4;
  if (size > (is_dc ? 11 : 10)) return {};
  const int advance = size || run == 15 ? run + 1 : kEnd;
  return {static_cast<uint8_t>(length + size), static_cast<uint8_t>(advance), static_cast<uint8_t>(length), 0};
}

// libjpeg has checked by now that the lengths form a prefix code of at most 256 symbols.
void HuffmanDecoder::Table::build(const JHUFF_TBL& table, bool dc) {
  source = &table, is_dc = dc, has_several = false;
  single.fill({});
  for (int length = 1, code = 0, symbol = 0; length <= 16; ++length, code <<= 1) {
    offset[length] = symbol - code;
    for (int count = table.bits[length]; count > 0; --count, ++code, ++symbol) {
      if (length > kLookahead) continue;
      const int spare = kLookahead - length;
      std::fill_n(single.begin() + (code << spare), 1 << spare, entry(length, table.huffval[symbol]));
    }
    limit[length] = code;
  }
}

void HuffmanDecoder::Table::build_several() {
  has_several = true;
  for (int window = 0; window < 1 << kLookahead; ++window) {
    Entry sum{single[window].bits, single[window].advance, 0, 0};
    while (sum.bits && sum.bits < kLookahead && sum.advance < 64) {
      const Entry next = single[(window << sum.bits) & ((1 << kLookahead) - 1)];
      if (!next.bits || sum.bits + next.detail > kLookahead) break;
      sum = {static_cast<uint8_t>(sum.bits + next.bits), static_cast<uint8_t>(sum.advance + next.advance), sum.advance, 0};
    }
    several[window] = sum;
  }
}

HuffmanDecoder::Entry HuffmanDecoder::Table::long_code(uint64_t window) const {
  if (static_cast<int32_t>(window >> (64 - kLookahead)) < limit[kLookahead]) return {};
  for (int length = kLookahead + 1; length <= 16; ++length) {
    const auto code = static_cast<int32_t>(window >> (64 - length));
    if (code < limit[length]) return entry(length, source->huffval[code + offset[length]]);
  }
  return {};
}

void HuffmanDecoder::unstuff(const uint8_t* data, size_t size) {
  if (data_.size() < size + kPadding) data_.resize(size + kPadding);
  const uint8_t* const end = data + size;
  uint8_t* target = data_.data();
  while (data < end) {
    const auto* mark = static_cast<const uint8_t*>(std::memchr(data, 0xFF, end - data));
    const bool stuffed = mark && mark + 1 < end && mark[1] == 0;
    target = std::copy(data, mark ? mark + stuffed : end, target);
    data = stuffed ? mark + 2 : end;
  }
  std::fill_n(target, kPadding, 0);
  size_ = (target - data_.data()) * size_t{8}, position_ = 0;
}

bool HuffmanDecoder::start(const jpeg_decompress_struct& info) {
  if (info.progressive_mode || info.arith_code || info.restart_interval || info.src->bytes_in_buffer < kSmallestScan)
    return false;
  for (Table& table : dc_) table.source = nullptr;
  for (Table& table : ac_) table.source = nullptr;
  blocks_.clear();
  for (int block = 0; block < info.blocks_in_MCU; ++block) {
    const int component = info.MCU_membership[block];
    const int dc = info.cur_comp_info[component]->dc_tbl_no, ac = info.cur_comp_info[component]->ac_tbl_no;
    if (!dc_[dc].source) dc_[dc].build(*info.dc_huff_tbl_ptrs[dc], true);
    if (!ac_[ac].source) ac_[ac].build(*info.ac_huff_tbl_ptrs[ac], false);
    blocks_.push_back({component, &dc_[dc], &ac_[ac]});
  }
  unstuff(info.src->next_input_byte, info.src->bytes_in_buffer);
  last_dc_.fill(0);
  column_ = first_kept_ = 0, columns_ = end_kept_ = info.MCUs_per_row;
  return true;
}

void HuffmanDecoder::keep_columns(const jpeg_decompress_struct& info, unsigned x, unsigned width) {
  const unsigned mcu_width = DCTSIZE * (info.comps_in_scan == 1 ? 1 : info.max_h_samp_factor);
  first_kept_ = x / mcu_width, end_kept_ = (x + width + mcu_width - 1) / mcu_width;
}

template <bool kStore>
bool HuffmanDecoder::decode(JBLOCKROW* blocks) {
  const uint8_t* const data = data_.data();
  size_t position = position_;
  for (const Block& block : blocks_) {
    uint64_t window = window_at(data, position);
    Entry entry = block.dc->single[window >> (64 - kLookahead)];
    if (!entry.bits && !(entry = block.dc->long_code(window)).bits) return false;
    last_dc_[block.component] += value_of(window << entry.detail, entry.bits - entry.detail);
    window <<= entry.bits, position += entry.bits;
    JCOEF* coefficients = kStore ? **blocks++ : nullptr;
    if (kStore) coefficients[0] = static_cast<JCOEF>(last_dc_[block.component]);

    Table& table = *block.ac;
    if (!kStore && !table.has_several) table.build_several();
    // `window` keeps at least 30 good bits, enough for a lookup, so that no lookup waits for the load of `whole`.
    for (int place = 0; place < 63;) {
      const uint64_t whole = window_at(data, position), ahead = window >> (64 - kLookahead);
      entry = (kStore ? table.single : table.several)[ahead];
      if (__builtin_expect(!entry.bits || (!kStore && place + entry.detail >= 63), 0)) {
        entry = table.single[ahead];
        if (!entry.bits && !(entry = table.long_code(whole)).bits) return false;
      }
      window = whole << entry.bits, position += entry.bits, place += entry.advance;
      if (kStore && place < kEnd)
        coefficients[kPlaces[place]] = static_cast<JCOEF>(value_of(whole << entry.detail, entry.bits - entry.detail));
    }
  }
  position_ = position;
  return position <= size_;
}

bool HuffmanDecoder::decode_mcu(JBLOCKROW* blocks) {
  const bool wanted = blocks && first_kept_ <= column_ && column_ < end_kept_;
  if (++column_ == columns_) column_ = 0;
  return wanted ? decode<true>(blocks) : decode<false>(blocks);
}

}  // namespace feedline
