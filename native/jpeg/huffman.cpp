#include "jpeg/huffman.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "cpu.h"

namespace feedline {
namespace {

constexpr int kLast = 63, kEndOfBlock = 64;
constexpr HuffmanEntry kLongCode{0, kEndOfBlock, 0, 0, 0, 0, 0};

// From a place in the zigzag to one in the block. A run past the end lands on the last, as in libjpeg. So does the
// end of a block, whose value is zero.
constexpr std::array<uint8_t, 128> kPlaces = [] {
  std::array<uint8_t, 128> places{};
  int at = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal)
    for (int step = 0; step <= diagonal; ++step) {
      const int y = diagonal % 2 ? step : diagonal - step, x = diagonal - y;
      if (x < 8 && y < 8) places[at++] = place_in_block(y, x);
    }
  while (at < 128) places[at++] = place_in_block(7, 7);
  return places;
}();

// At least 57 bits from `position` on, at the top of the word.
FEEDLINE_INLINE uint64_t window_at(const uint8_t* data, size_t position) {
  uint64_t word;
  std::memcpy(&word, data + position / 8, 8);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
  word = __builtin_bswap64(word);
#endif
  return word << position % 8;
}

// A symbol alone, for which the first coefficient is a harmless zero. A value whose first bit is 0 is negative.
HuffmanEntry entry_of(int code, int length, int symbol, bool positive) {
  const int size = symbol & 15, run = symbol >> 4;
  const auto byte = [](int value) { return static_cast<uint8_t>(value); };
  // No shift gives nothing, so a symbol without a value reads its code's last bit and cancels it.
  if (size == 0)
    return {byte(length), 1, byte(run == 15 ? 16 : kEndOfBlock), byte(length - 1), 63, 0, static_cast<int16_t>(-(code & 1))};
  const auto bias = static_cast<int16_t>(positive ? 0 : 1 - (1 << size));
  return {byte(length + size), 1, byte(run + 1), byte(length), byte(64 - size), 0, bias};
}

FEEDLINE_INLINE int16_t last_value(const HuffmanEntry& entry, uint64_t window) {
  return static_cast<int16_t>((window << entry.lead >> entry.down) + entry.bias);
}

// Field by field. None of the sums that are made carries into the next.
template <typename Entry>
Entry sum_of(const Entry& a, const Entry& b) {
  std::conditional_t<sizeof(Entry) == 8, uint64_t, uint32_t> first, second;
  std::memcpy(&first, &a, sizeof a), std::memcpy(&second, &b, sizeof b);
  first += second;
  Entry sum;
  std::memcpy(&sum, &first, sizeof sum);
  return sum;
}

}  // namespace

template <int kBits>
bool HuffmanTable<kBits>::build(const HuffmanCode& source, bool is_dc) {
  if (built_ && source == code_) return true;
  built_ = false, code_ = source;
  HuffmanEntry* next = singles.data();
  for (int length = 1, code = 0, at = 0; length <= 16; ++length, code <<= 1) {
    const int count = source.counts[length];
    if (code + count >= 1 << length || at + count > 256) return false;
    offset_[length] = at - code, limit_[length] = code + count;
    for (; code < limit_[length]; ++code, ++at) {
      const int symbol = source.symbols[at];
      if (is_dc && symbol > 15) return false;
      if (length <= kWidestSkip && (symbol & 15) > (is_dc ? 11 : 10)) return false;
      if (length >= kBits) continue;
      for (bool positive : {false, true})
        next = std::fill_n(next, 1 << (kBits - length - 1), entry_of(code, length, symbol, positive));
    }
  }
  std::fill(next, singles.data() + singles.size(), kLongCode);
  return built_ = true;
}

template <int kBits>
HuffmanEntry HuffmanTable<kBits>::long_code(uint64_t window) const {
  for (int length = kBits; length <= 16; ++length) {
    const auto code = static_cast<int32_t>(window >> (64 - length));
    if (code < limit_[length]) return entry_of(code, length, code_.symbols[code + offset_[length]], window << length >> 63);
  }
  return kLongCode;
}

template class HuffmanTable<DcTable::kLookahead>;
template class HuffmanTable<AcTable::kLookahead>;

bool AcTable::build(const HuffmanCode& code) {
  if (built_ && code == code_) return true;
  if (!HuffmanTable::build(code, false)) return false;
  pairs = singles;
  for (int index = 0; index < 1 << kLookahead && singles[index].bits;) {
    const HuffmanEntry& first = singles[index];
    const int room = kLookahead - first.bits;
    if (room < 2 || first.advance == kEndOfBlock || 64 - first.down > 7) {
      index += 1 << (kLookahead - first.lead - 1);
      continue;
    }
    const auto value = static_cast<int8_t>(last_value(first, static_cast<uint64_t>(index) << (64 - kLookahead)));
    const HuffmanEntry before{first.bits, static_cast<uint8_t>(first.advance - 1), first.advance, first.bits, 0, value, 0};
    // Codes are sorted by length, so those that fit in the room together with their sign come first.
    for (int rest = 0, end = limit_[room - 1] * 2, shift = first.bits; rest < end; ++rest)
      pairs[index + rest] = sum_of(before, singles[rest << shift]);
    index += 1 << room;
  }
  for (size_t index = 0; index < pairs.size(); ++index) pair_bits[index] = pairs[index].bits;
  skip_width = 0;
  return true;
}

// An entry is its first symbol, plus the entry of a narrower table for the bits that are left. With at most 12 bits,
// at most 12 runs of 16 follow each other, so no sum exceeds a byte.
void AcTable::build_skips(int wanted) {
  for (int width = skip_width + 1; width <= wanted; ++width) {
    Skip *next = &skips[1 << width], *const end = next + (1 << width);
    for (int length = 1, code = 0; length <= width; ++length, code <<= 1)
      for (; code < limit_[length]; ++code) {
        const HuffmanEntry symbol = entry_of(code, length, code_.symbols[code + offset_[length]], true);
        const Skip alone{symbol.bits, symbol.advance, 0, 0}, before{symbol.bits, symbol.advance, symbol.advance, 0};
        const int room = width - symbol.bits, count = 1 << (width - length);
        if (room <= 0 || symbol.advance == kEndOfBlock) {
          next = std::fill_n(next, count, alone);
          continue;
        }
        // The entries for one value, which are then copied for all others.
        const Skip* rest = &skips[1 << room];
        const int fitting = limit_[room], each = 1 << room;
        for (int i = 0; i < fitting; ++i) next[i] = sum_of(before, rest[i]);
        std::fill(next + fitting, next + each, alone);
        for (int done = each; done < count; done *= 2) std::copy_n(next, done, next + done);
        next += count;
      }
    std::fill(next, end, Skip{0, 0, kEndOfBlock, 0});
    skip_width = width;
  }
}

namespace {

// The registers of the decoding loop.
//
// A lookup takes at most 22 bits, so two of them leave enough of a fresh window for the next index. That index then
// does not wait for the load of the window after it.
struct Reader {
  const uint8_t* data;
  size_t position;
  uint64_t window;

  FEEDLINE_INLINE uint64_t fresh() const { return window_at(data, position); }

  template <typename Table>
  FEEDLINE_INLINE bool one_symbol(const Table& table, int16_t& value, size_t& place) {
    const uint64_t whole = fresh();
    const HuffmanEntry* entry = &table.singles[window >> (64 - Table::kLookahead)];
    HuffmanEntry found;
    if (__builtin_expect(!entry->bits, 0)) {
      found = table.long_code(whole), entry = &found;
      if (!found.bits) return false;
    }
    value = last_value(*entry, whole);
    place += entry->advance, position += entry->bits, window = whole << entry->bits;
    return true;
  }

  // These two return false, with nothing read, for a long code or where the block may end before their last symbol.
  FEEDLINE_INLINE bool store_pair(const AcTable& table, uint64_t whole, int16_t* values, size_t& place) {
    const size_t index = window >> (64 - AcTable::kLookahead), bits = table.pair_bits[index];
    const HuffmanEntry* entry = &table.pairs[index];
    const size_t first = place + entry->first_advance;
    if (__builtin_expect(first >= kLast, 0)) return false;
    window = whole << bits, position += bits, place += entry->advance;
    const int16_t last = last_value(*entry, whole);
    values[kPlaces[first]] = entry->first_value;
    values[kPlaces[place]] = last;
    return true;
  }

  FEEDLINE_INLINE bool skip_several(const AcTable::Skip* skips, int shift, uint64_t whole, size_t& place) {
    const size_t index = window >> shift, bits = skips[index].bits;
    if (__builtin_expect(place + skips[index].advance_before_last >= kLast, 0)) return false;
    window = whole << bits, position += bits, place += skips[index].advance;
    return true;
  }

  template <bool kStore>
  FEEDLINE_INLINE bool ac_values(const AcTable& table, int16_t* values) {
    const AcTable::Skip* skips = kStore ? nullptr : &table.skips[1 << table.skip_width];
    const int shift = kStore ? 0 : 64 - table.skip_width;
    for (size_t place = 0;;) {
      while (kStore ? store_pair(table, fresh(), values, place) : skip_several(skips, shift, fresh(), place)) {
        if (place >= kLast) return true;
        if (!(kStore ? store_pair(table, window, values, place) : skip_several(skips, shift, window, place))) break;
        if (place >= kLast) return true;
      }
      int16_t value;
      if (!one_symbol(table, value, place)) return false;
      if (kStore) values[kPlaces[place]] = value;
      if (place >= kLast) return true;
    }
  }
};

template <bool kStore>
FEEDLINE_INLINE bool run(const McuLayout& layout, int first, int count, BitStream& stream, DcValues& dc) {
  Reader reader{stream.bits(), stream.position, 0};
  if (reader.position > stream.safe) return false;
  reader.window = reader.fresh();
  for (int mcu = first; mcu < first + count; ++mcu) {
    for (const McuLayout::Member *member = layout.members.data(), *end = member + layout.count; member < end; ++member) {
      int16_t difference;
      size_t unused = 0;
      if (!reader.one_symbol(*member->dc, difference, unused)) return false;
      dc[member->component] += difference;
      int16_t* values = kStore ? member->target[mcu * member->step].values : nullptr;
      if (kStore) values[0] = static_cast<int16_t>(dc[member->component]);
      if (!(kStore && !member->only_dc ? reader.ac_values<true>(*member->ac, values) : reader.ac_values<false>(*member->ac, values)))
        return false;
    }
    if (__builtin_expect(reader.position > stream.safe, 0)) {
      stream.position = reader.position;
      if (!stream.refill()) return false;
      reader.position = stream.position, reader.window = reader.fresh();
    }
  }
  stream.position = reader.position;
  return true;
}

#ifdef FEEDLINE_X86
// The same code, with BMI2's shifts.
template <bool kStore>
FEEDLINE_AVX2 bool run_avx2(const McuLayout& layout, int first, int count, BitStream& stream, DcValues& dc) {
  return run<kStore>(layout, first, count, stream, dc);
}
#endif

template <bool kStore>
bool dispatch(const McuLayout& layout, int first, int count, BitStream& stream, DcValues& dc) {
  for (int i = 0; i < layout.count; ++i) {
    const McuLayout::Member& member = layout.members[i];
    if ((!kStore || member.only_dc) && member.ac->skip_width < layout.skip_width) member.ac->build_skips(layout.skip_width);
  }
#ifdef FEEDLINE_X86
  if (use_avx2()) return run_avx2<kStore>(layout, first, count, stream, dc);
#endif
  return run<kStore>(layout, first, count, stream, dc);
}

}  // namespace

bool decode_mcus(const McuLayout& layout, int first, int count, BitStream& stream, DcValues& dc) {
  return dispatch<true>(layout, first, count, stream, dc);
}

bool skip_mcus(const McuLayout& layout, int count, BitStream& stream, DcValues& dc) {
  return dispatch<false>(layout, 0, count, stream, dc);
}

}  // namespace feedline
