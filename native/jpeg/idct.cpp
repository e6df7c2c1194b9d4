#include "jpeg/idct.h"

#include <algorithm>

namespace feedline {
namespace {

// One pass over `kLanes` columns or rows at once. Sums are unsigned, since damaged data may make them wrap.
template <int kSide, int kLanes>
FEEDLINE_INLINE void transform(const int16_t (&in)[8][kLanes], uint32_t rounding, int shift, int32_t (&out)[kSide][kLanes]) {
  constexpr const DctBasis<kSide>& basis = kBasis<kSide>;
#pragma GCC unroll 4
  for (int i = 0; i < kSide / 2; ++i) {
#pragma GCC unroll 1
    for (int lane = 0; lane < kLanes; ++lane) {
      uint32_t even = rounding, odd = 0;
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) even += in[k][lane] * basis.even[i][k], odd += in[4 + k][lane] * basis.odd[i][k];
      out[i][lane] = static_cast<int32_t>(even + odd) >> shift;
      out[kSide - 1 - i][lane] = static_cast<int32_t>(even - odd) >> shift;
    }
  }
}

template <int kSide>
bool transform_blocks(Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride) {
  constexpr int kFirst = kBasis<kSide>.first_shift, kSecond = kBasis<kSide>.second_shift;
  for (Block* block = blocks; block < blocks + count; *block++ = {}, samples += kSide) {
    int16_t columns[8][8], rows[8][kSide];
    int32_t halfway[kSide][8], done[kSide][kSide];
    for (int pair = 0; pair < 4; ++pair)
      for (int lane = 0; lane < 8; ++lane)
        for (int second = 0; second < 2; ++second) {
          const int place = pair * 16 + lane * 2 + second;
          columns[pair * 2 + second][lane] = static_cast<int16_t>(block->values[place] * quantization.values[place]);
        }
    transform<kSide>(columns, 1 << (kFirst - 1), kFirst, halfway);
    uint32_t reach = 0;
    for (int y = 0; y < kSide; ++y)
      for (int lane = 0; lane < 8; ++lane) reach |= halfway[y][lane] + kLargestHalfway;
    if (reach >= 2 * kLargestHalfway) return false;
    for (int y = 0; y < kSide; ++y)
      for (int lane = 0; lane < 8; ++lane) rows[lane][y] = static_cast<int16_t>(halfway[y][lane]);
    transform<kSide>(rows, 257 << (kSecond - 1), kSecond, done);
    uint8_t bytes[kSide][kSide];
    for (int x = 0; x < kSide; ++x)
      for (int y = 0; y < kSide; ++y) bytes[x][y] = static_cast<uint8_t>(std::clamp<int16_t>(done[x][y], 0, 255));
    for (int y = 0; y < kSide; ++y)
      for (int x = 0; x < kSide; ++x) samples[y * stride + x] = bytes[x][y];
  }
  return true;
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
