// A 22-bit weight does not fit a 16-bit multiplier. Its two halves are summed apart and joined, which is exact.
#include "image/resize.h"

#ifdef FEEDLINE_X86

#include <immintrin.h>

#include <algorithm>
#include <cstring>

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

FEEDLINE_AVX2 inline __m256i repeat_eight_bytes(const uint8_t* source) {
  int64_t bytes;
  std::memcpy(&bytes, source, 8);
  return _mm256_set1_epi64x(bytes);
}

// Two neighbouring pixels of one row in each lane, as 16-bit (r0 r1) (g0 g1) (b0 b1) (0 0).
FEEDLINE_AVX2 inline __m256i pixel_pairs(const uint8_t* upper, const uint8_t* lower) {
  const __m256i order = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, -1, 3, -1, 1, -1, 4, -1, 2, -1, 5, -1, -1, -1, -1, -1));
  return _mm256_shuffle_epi8(_mm256_blend_epi32(repeat_eight_bytes(upper), repeat_eight_bytes(lower), 0xF0), order);
}

FEEDLINE_AVX2 inline void store_pixel(uint8_t* target, int32_t pixel) { std::memcpy(target, &pixel, 4); }

}  // namespace

FEEDLINE_AVX2 void resize_four_rgb_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights,
                                        uint8_t* const output[4]) {
  const uint8_t *in0 = input[0], *in1 = input[1], *in2 = input[2], *in3 = input[3];
  uint8_t *out0 = output[0], *out1 = output[1], *out2 = output[2], *out3 = output[3];
  const int *first = weights.first.data(), *taps = weights.taps.data();
  const int32_t* split = weights.split.data();
  const ptrdiff_t count = weights.first.size(), pitch = weights.pitch;
  for (ptrdiff_t i = 0; i < count; ++i, split += pitch) {
    Sum upper, lower;
    ptrdiff_t at = ptrdiff_t{first[i] - input_x} * 3;
    for (int t = 0, end = taps[i]; t < end; t += 2, at += 6) {
      const __m256i high = _mm256_set1_epi32(split[t]), low = _mm256_set1_epi32(split[t + 1]);
      upper.add(pixel_pairs(in0 + at, in1 + at), high, low);
      lower.add(pixel_pairs(in2 + at, in3 + at), high, low);
    }
    const __m256i words = _mm256_packs_epi32(upper.rounded(), lower.rounded());
    const __m256i bytes = _mm256_packus_epi16(words, words);
    const __m128i even = _mm256_castsi256_si128(bytes), odd = _mm256_extracti128_si256(bytes, 1);
    store_pixel(out0 + i * 3, _mm_cvtsi128_si32(even));
    store_pixel(out1 + i * 3, _mm_cvtsi128_si32(odd));
    store_pixel(out2 + i * 3, _mm_extract_epi32(even, 1));
    store_pixel(out3 + i * 3, _mm_extract_epi32(odd, 1));
  }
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
