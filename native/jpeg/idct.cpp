#include "jpeg/idct.h"

#include <algorithm>
#include <cstring>

namespace feedline {
namespace {

// The compiler's own vectors, which become Neon or SSE. Sums are unsigned, since damaged data may make them wrap.
using Four = int32_t __attribute__((vector_size(16)));
using FourUnsigned = uint32_t __attribute__((vector_size(16)));
using EightHalves = uint16_t __attribute__((vector_size(16)));

constexpr bool kLittleEndian = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__;

// One pass over four columns or rows. `in` is in the order 0, 4, 2, 6, 1, 3, 5, 7.
template <int kSide, int kShift>
FEEDLINE_INLINE void transform(const Four (&in)[8], uint32_t rounding, Four (&out)[kSide]) {
  constexpr const DctBasis<kSide>& basis = kBasis<kSide>;
  const auto times = [&](int k, int factor) { return FourUnsigned(in[k]) * static_cast<uint32_t>(factor); };
#pragma GCC unroll 4
  for (int i = 0; i < kSide / 2; ++i) {
    const int *e = basis.even[i], *o = basis.odd[i];
    const FourUnsigned even = rounding + times(0, e[0]) + times(1, e[1]) + times(2, e[2]) + times(3, e[3]);
    const FourUnsigned odd = times(4, o[0]) + times(5, o[1]) + times(6, o[2]) + times(7, o[3]);
    out[i] = Four(even + odd) >> kShift, out[kSide - 1 - i] = Four(even - odd) >> kShift;
  }
}

FEEDLINE_INLINE void transpose(Four a, Four b, Four c, Four d, Four* out) {
  const Four ab_low{a[0], b[0], a[1], b[1]}, ab_high{a[2], b[2], a[3], b[3]};
  const Four cd_low{c[0], d[0], c[1], d[1]}, cd_high{c[2], d[2], c[3], d[3]};
  out[0] = Four{ab_low[0], ab_low[1], cd_low[0], cd_low[1]}, out[1] = Four{ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
  out[2] = Four{ab_high[0], ab_high[1], cd_high[0], cd_high[1]}, out[3] = Four{ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

// The first pass over four of the eight columns.
template <int kSide>
FEEDLINE_INLINE void transform_columns(const Block& block, const Block& quantization, int half, Four (&out)[kSide]) {
  Four in[8];
#pragma GCC unroll 4
  for (int pair = 0; pair < 4; ++pair) {
    EightHalves values, steps;
    std::memcpy(&values, block.values + pair * 16 + half * 8, 16);
    std::memcpy(&steps, quantization.values + pair * 16 + half * 8, 16);
    const auto both = FourUnsigned(values * steps);
    in[2 * pair + !kLittleEndian] = Four(both << 16) >> 16, in[2 * pair + kLittleEndian] = Four(both) >> 16;
  }
  constexpr int kShift = kBasis<kSide>.first_shift;
  transform<kSide, kShift>(in, 1 << (kShift - 1), out);
}

// The second pass over four rows, or as many as there are.
template <int kSide>
FEEDLINE_INLINE void transform_rows(const Four* even, const Four* odd, uint8_t* samples, ptrdiff_t stride) {
  constexpr int kShift = kBasis<kSide>.second_shift, kGroup = std::min(kSide, 4);
  Four in[8], out[kSide];
  transpose(even[0], even[1], even[2 % kSide], even[3 % kSide], in);
  transpose(odd[0], odd[1], odd[2 % kSide], odd[3 % kSide], in + 4);
  transform<kSide, kShift>(in, 257 << (kShift - 1), out);  // rounds, and adds 128
#pragma GCC unroll 2
  for (int x = 0; x < kSide; x += kGroup) {
    FourUnsigned bytes{};
#pragma GCC unroll 4
    for (int i = 0; i < kGroup; ++i) {
      const Four level = out[x + i], clamped = (level | (level > 255)) & ~(level >> 31) & 255;
      bytes |= FourUnsigned(clamped) << 8 * (kLittleEndian ? i : 3 - i);
    }
#pragma GCC unroll 4
    for (int y = 0; y < kGroup; ++y) {
      const uint32_t row = bytes[y];
      std::memcpy(samples + y * stride + x, &row, kGroup);
    }
  }
}

template <int kSide>
bool transform_blocks(Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride) {
  FourUnsigned reach{};
  for (int i = 0; i < count; ++i) {
    Four even[kSide], odd[kSide];
    transform_columns<kSide>(blocks[i], quantization, 0, even);
    transform_columns<kSide>(blocks[i], quantization, 1, odd);
#pragma GCC unroll 8
    for (int y = 0; y < kSide; ++y) reach |= FourUnsigned(even[y] + kLargestHalfway) | FourUnsigned(odd[y] + kLargestHalfway);
#pragma GCC unroll 2
    for (int y = 0; y < kSide; y += 4) transform_rows<kSide>(even + y, odd + y, samples + y * stride + i * kSide, stride);
  }
  std::fill_n(blocks, count, Block{});
  return (reach[0] | reach[1] | reach[2] | reach[3]) < 2 * kLargestHalfway;
}

// Only the first coefficient of these blocks was stored, and it is always overwritten.
bool means_of_blocks(const Block* blocks, int count, const Block& quantization, uint8_t* samples) {
  for (int i = 0; i < count; ++i) {
    const int mean = (blocks[i].values[0] * quantization.values[0] + 4) >> 3;
    if (mean < -512 || mean >= 512) return false;
    samples[i] = static_cast<uint8_t>(std::clamp(mean + 128, 0, 255));
  }
  return true;
}

}  // namespace

bool inverse_dct(int side, Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride) {
  if (side == 1) return means_of_blocks(blocks, count, quantization, samples);
#ifdef FEEDLINE_X86
  if (use_avx2()) return avx2::inverse_dct(side, blocks, count, quantization, samples, stride);
#endif
  const auto method = side == 8 ? transform_blocks<8> : side == 4 ? transform_blocks<4> : transform_blocks<2>;
  return method(blocks, count, quantization, samples, stride);
}

}  // namespace feedline
