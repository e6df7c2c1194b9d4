// Two neighbouring blocks at a time, one in each half of a vector.
#include "jpeg/idct.h"

#ifdef FEEDLINE_X86

#include <immintrin.h>

#include <cstring>

namespace feedline::avx2 {
namespace {

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i times(__m256i pairs, const int* factors) {
  const auto both = static_cast<uint32_t>(factors[1]) << 16 | (factors[0] & 0xFFFF);
  return _mm256_madd_epi16(pairs, _mm256_set1_epi32(static_cast<int>(both)));
}

// One pass over four columns or rows of each block. `in` holds the pairs (0, 4), (2, 6), (1, 3) and (5, 7).
template <int kSide, int kShift>
FEEDLINE_AVX2 FEEDLINE_INLINE void transform(const __m256i (&in)[4], int rounding, __m256i (&out)[kSide]) {
  constexpr const DctBasis<kSide>& basis = kBasis<kSide>;
  constexpr int kHalf = kSide / 2;
  const __m256i round = _mm256_set1_epi32(rounding);
  __m256i even[kHalf];
  if constexpr (kSide == 2) {
    even[0] = _mm256_sub_epi32(round, times(in[0], basis.even[0]));  // 32768 has become -32768
  } else {
#pragma GCC unroll 2
    for (int i = 0; i < kHalf / 2; ++i) {
      const __m256i same = _mm256_add_epi32(times(in[0], basis.even[i]), round), opposite = times(in[1], basis.even[i] + 2);
      even[i] = _mm256_add_epi32(same, opposite), even[kHalf - 1 - i] = _mm256_sub_epi32(same, opposite);
    }
  }
#pragma GCC unroll 4
  for (int i = 0; i < kHalf; ++i) {
    const __m256i odd = _mm256_add_epi32(times(in[2], basis.odd[i]), times(in[3], basis.odd[i] + 2));
    out[i] = _mm256_srai_epi32(_mm256_add_epi32(even[i], odd), kShift);
    out[kSide - 1 - i] = _mm256_srai_epi32(_mm256_sub_epi32(even[i], odd), kShift);
  }
}

// The first pass over four of the eight columns.
template <int kSide>
FEEDLINE_AVX2 FEEDLINE_INLINE void transform_columns(const Block* blocks, const Block& quantization, int half, __m256i (&out)[kSide]) {
  __m256i in[4];
#pragma GCC unroll 4
  for (int pair = 0; pair < 4; ++pair) {
    const int at = pair * 2 + half;
    const auto* first = reinterpret_cast<const __m128i*>(blocks) + at;
    const __m256i steps = _mm256_broadcastsi128_si256(reinterpret_cast<const __m128i*>(&quantization)[at]);
    in[pair] = _mm256_mullo_epi16(_mm256_loadu2_m128i(first + 8, first), steps);
  }
  constexpr int kShift = kBasis<kSide>.first_shift;
  transform<kSide, kShift>(in, 1 << (kShift - 1), out);
}

// The second pass over four rows, which writes as many of them as there are.
template <int kSide>
FEEDLINE_AVX2 FEEDLINE_INLINE void transform_rows(__m256i a, __m256i b, __m256i c, __m256i d, uint8_t* samples, ptrdiff_t stride) {
  const __m256i ab_even = _mm256_unpacklo_epi32(a, b), ab_odd = _mm256_unpackhi_epi32(a, b);
  const __m256i cd_even = _mm256_unpacklo_epi32(c, d), cd_odd = _mm256_unpackhi_epi32(c, d);
  const __m256i in[4] = {_mm256_unpacklo_epi64(ab_even, cd_even), _mm256_unpackhi_epi64(ab_even, cd_even),
                         _mm256_unpacklo_epi64(ab_odd, cd_odd), _mm256_unpackhi_epi64(ab_odd, cd_odd)};
  constexpr int kShift = kBasis<kSide>.second_shift;
  __m256i x[kSide];
  transform<kSide, kShift>(in, 257 << (kShift - 1), x);  // rounds, and adds 128

  const __m256i by_rows = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15));
  const __m256i left = _mm256_shuffle_epi8(
      _mm256_packus_epi16(_mm256_packs_epi32(x[0], x[1]), _mm256_packs_epi32(x[2 % kSide], x[3 % kSide])), by_rows);
  if constexpr (kSide == 8) {
    const __m256i right =
        _mm256_shuffle_epi8(_mm256_packus_epi16(_mm256_packs_epi32(x[4], x[5]), _mm256_packs_epi32(x[6], x[7])), by_rows);
    const auto row = [&](int y) { return reinterpret_cast<__m128i*>(samples + y * stride); };
    _mm256_storeu2_m128i(row(1), row(0), _mm256_permute4x64_epi64(_mm256_unpacklo_epi32(left, right), 0xD8));
    _mm256_storeu2_m128i(row(3), row(2), _mm256_permute4x64_epi64(_mm256_unpackhi_epi32(left, right), 0xD8));
  } else {
    alignas(32) uint8_t bytes[2][4][4];
    _mm256_store_si256(reinterpret_cast<__m256i*>(bytes), left);
    for (int y = 0; y < kSide; ++y)
      for (int block = 0; block < 2; ++block) std::memcpy(samples + y * stride + block * kSide, bytes[block][y], kSide);
  }
}

template <int kSide>
FEEDLINE_AVX2 bool transform_blocks(Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride) {
  __m256i reach = _mm256_setzero_si256();
  for (; count > 0; count -= 2, blocks += 2, samples += 2 * kSide) {
    __m256i even_columns[kSide], odd_columns[kSide], rows[kSide];
    transform_columns<kSide>(blocks, quantization, 0, even_columns);
    transform_columns<kSide>(blocks, quantization, 1, odd_columns);
#pragma GCC unroll 8
    for (int y = 0; y < kSide; ++y) {
      rows[y] = _mm256_packs_epi32(even_columns[y], odd_columns[y]);
      reach = _mm256_or_si256(reach, _mm256_add_epi16(rows[y], _mm256_set1_epi16(kLargestHalfway)));
    }
#pragma GCC unroll 8
    for (int i = 0; i < 8; ++i) _mm256_store_si256(reinterpret_cast<__m256i*>(blocks) + i, _mm256_setzero_si256());
    transform_rows<kSide>(rows[0], rows[1], rows[2 % kSide], rows[3 % kSide], samples, stride);
    if constexpr (kSide == 8) transform_rows<kSide>(rows[4], rows[5], rows[6], rows[7], samples + 4 * stride, stride);
  }
  return _mm256_testz_si256(reach, _mm256_set1_epi16(-0x8000));
}

}  // namespace

bool inverse_dct(int side, Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride) {
  const auto method = side == 8 ? transform_blocks<8> : side == 4 ? transform_blocks<4> : transform_blocks<2>;
  return method(blocks, count, quantization, samples, stride);
}

}  // namespace feedline::avx2

#endif
