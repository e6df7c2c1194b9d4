#include "jpeg/bit_stream.h"

#include <algorithm>
#include <cstring>

#include "cpu.h"

#ifdef FEEDLINE_X86
#include <immintrin.h>
#endif

namespace feedline {
namespace {

// Copies the bytes before the first 0xFF, and counts them. It may write up to `count` bytes.
inline size_t copy_plain_bytes(const uint8_t* source, size_t count, uint8_t* target) {
  size_t at = 0;
#ifdef FEEDLINE_X86
  for (; at + 32 <= count; at += 32) {
    unsigned found = 0;
    for (size_t half : {0, 16}) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(source + at + half));
      _mm_storeu_si128(reinterpret_cast<__m128i*>(target + at + half), bytes);
      found |= static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8(-1)))) << half;
    }
    if (found) return at + __builtin_ctz(found);
  }
#endif
  const auto* found = static_cast<const uint8_t*>(std::memchr(source + at, 0xFF, count - at));
  const size_t end = found ? found - source : count;
  std::memcpy(target + at, source + at, end - at);
  return end;
}

}  // namespace

void BitStream::seek(size_t bit, size_t limit) {
  limit_ = std::min(limit, size_);
  begin_ = std::min(bit / 8, limit_);
  const size_t end = std::min(limit_, begin_ + kPiece);
  size_t length = 0, stuffed = 0, at = begin_;
  while (at < end) {
    const size_t plain = copy_plain_bytes(file_ + at, end - at, bits_.data() + length);
    at += plain, length += plain;
    if (at == end || at + 1 == size_ || file_[at + 1] != 0) break;
    stuffed_[stuffed++] = static_cast<uint16_t>(length);
    bits_[length++] = 0xFF, at += 2;
  }
  stuffed_count_ = stuffed, stuffed_passed_ = 0;
  has_more_ = at >= end && end < limit_;
  position = bit % 8;
  safe = (has_more_ ? length - kLargestMcu : length) * 8;
}

size_t BitStream::tell() {
  while (stuffed_passed_ < stuffed_count_ && stuffed_[stuffed_passed_] < position / 8) ++stuffed_passed_;
  return (begin_ + stuffed_passed_) * 8 + position;
}

bool BitStream::refill() {
  if (!has_more_) return false;
  seek(tell(), limit_);
  return position <= safe;
}

size_t BitStream::next_marker(size_t from) const {
  const auto is_marker = [bytes = file_](size_t at) -> uint8_t { return (bytes[at] == 0xFF) & (bytes[at + 1] != 0); };
  for (constexpr size_t kSpan = 128; from + kSpan < size_; from += kSpan) {
    uint8_t any = 0;
    for (size_t i = 0; i < kSpan; ++i) any |= is_marker(from + i);
    if (any) break;
  }
  for (; from + 1 < size_; ++from)
    if (is_marker(from)) return from;
  return size_;
}

}  // namespace feedline
