// A 22-bit weight does not fit a 16-bit multiplier. Its two halves are summed apart and joined, which is exact.
#include "image/resize.h"

#ifdef FEEDLINE_X86

#include <immintrin.h>

#include <algorithm>

namespace feedline::avx2 {
namespace {

struct Sum {
  __m256i high, low;

  FEEDLINE_AVX2 Sum() : high(_mm256_setzero_si256()), low(_mm256_set1_epi32(1 << (kWeightBits - 1))) {}

  FEEDLINE_AVX2 void add(__m256i pairs, __m256i high_weights, __m256i low_weights) {
    high = _mm256_add_epi32(high, _mm256_madd_epi16(pairs, high_weights));
    low = _mm256_add_epi32(low, _mm256_madd_epi16(pairs, low_weights));
  }

  FEEDLINE_AVX2 __m256i rounded() const {
    return _mm256_srai_epi32(_mm256_add_epi32(_mm256_slli_epi32(high, kSplitBits), low), kWeightBits);
  }
};

// One output pixel of four rows. Each half of a vector holds one row's (r, g, b, 0).
struct Column {
  __m256i upper, lower;
};

// `kTaps` is 2 or 4 where no output has more, and else 0.
template <int kTaps>
FEEDLINE_AVX2 FEEDLINE_INLINE Column blend_pixels(const uint8_t* const (&rows)[4], ptrdiff_t at, const int32_t* split, int taps) {
  // Two neighbouring pixels as 16-bit (r0 r1) (g0 g1) (b0 b1) (0 0), and the two after them.
  const __m256i orders[2] = {
      _mm256_broadcastsi128_si256(_mm_setr_epi8(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1)),
      _mm256_broadcastsi128_si256(_mm_setr_epi8(6, -1, 9, -1, 7, -1, 10, -1, 8, -1, 11, -1, -1, -1, -1, -1))};
  Sum upper, lower;
  const int32_t* const end = split + taps;
  do {
    const auto row = [&](int i) { return reinterpret_cast<const __m128i*>(rows[i] + at); };
    const __m256i above = _mm256_loadu2_m128i(row(1), row(0)), below = _mm256_loadu2_m128i(row(3), row(2));
    for (int pair = 0; pair < (kTaps == 2 ? 1 : 2); ++pair) {
      const __m256i high = _mm256_set1_epi32(split[2 * pair]), low = _mm256_set1_epi32(split[2 * pair + 1]);
      upper.add(_mm256_shuffle_epi8(above, orders[pair]), high, low);
      lower.add(_mm256_shuffle_epi8(below, orders[pair]), high, low);
    }
    split += 4, at += 12;
  } while (kTaps == 0 && split < end);
  return {upper.rounded(), lower.rounded()};
}

template <int kTaps>
FEEDLINE_AVX2 void resize_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights, uint8_t* const output[4]) {
  const uint8_t* const rows[4] = {input[0], input[1], input[2], input[3]};
  const int *first = weights.first.data(), *taps = weights.taps.data();
  const int32_t* split = weights.split.data();
  const ptrdiff_t count = weights.first.size(), pitch = weights.pitch;
  const __m256i close_up = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, -1, -1, -1, -1));
  for (ptrdiff_t next = 0; next < count; next += 4) {
    const ptrdiff_t x = std::min(next, count - 4);
    Column words[2];
#pragma GCC unroll 2
    for (int half = 0; half < 2; ++half) {
      const ptrdiff_t i = x + 2 * half;
      const Column left = blend_pixels<kTaps>(rows, ptrdiff_t{first[i] - input_x} * 3, split + i * pitch, taps[i]);
      const Column right = blend_pixels<kTaps>(rows, ptrdiff_t{first[i + 1] - input_x} * 3, split + (i + 1) * pitch, taps[i + 1]);
      words[half] = {_mm256_packs_epi32(left.upper, right.upper), _mm256_packs_epi32(left.lower, right.lower)};
    }
    const auto row = [&](int i) { return reinterpret_cast<__m128i*>(output[i] + x * 3); };
    _mm256_storeu2_m128i(row(1), row(0), _mm256_shuffle_epi8(_mm256_packus_epi16(words[0].upper, words[1].upper), close_up));
    _mm256_storeu2_m128i(row(3), row(2), _mm256_shuffle_epi8(_mm256_packus_epi16(words[0].lower, words[1].lower), close_up));
  }
}

}  // namespace

void resize_four_rgb_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights, uint8_t* const output[4]) {
  const auto method = weights.most_taps <= 2 ? resize_rows<2> : weights.most_taps <= 4 ? resize_rows<4> : resize_rows<0>;
  method(input, input_x, weights, output);
}

FEEDLINE_AVX2 void blend_rows(const uint8_t* top, ptrdiff_t stride, const int32_t* split, int taps, uint8_t* output,
                              ptrdiff_t bytes) {
  const __m256i zero = _mm256_setzero_si256();
  for (ptrdiff_t next = 0; next < bytes; next += 32) {
    const ptrdiff_t at = std::min(next, bytes - 32);
    Sum s0, s1, s2, s3;
    for (int t = 0; t < taps; t += 2) {
      const __m256i a = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(top + t * stride + at));
      const __m256i b = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(top + std::min(t + 1, taps - 1) * stride + at));
      const __m256i high = _mm256_set1_epi32(split[t]), low = _mm256_set1_epi32(split[t + 1]);
      const __m256i left = _mm256_unpacklo_epi8(a, b), right = _mm256_unpackhi_epi8(a, b);
      s0.add(_mm256_unpacklo_epi8(left, zero), high, low);
      s1.add(_mm256_unpackhi_epi8(left, zero), high, low);
      s2.add(_mm256_unpacklo_epi8(right, zero), high, low);
      s3.add(_mm256_unpackhi_epi8(right, zero), high, low);
    }
    const __m256i packed = _mm256_packus_epi16(_mm256_packs_epi32(s0.rounded(), s1.rounded()),
                                               _mm256_packs_epi32(s2.rounded(), s3.rounded()));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(output + at), packed);
  }
}

}  // namespace feedline::avx2

#endif
