// The pass along rows. The compiler vectorizes it only over 16 taps at a time, and most resizes have 2 to 6.
#include "image/resize.h"

#ifdef FEEDLINE_NEON

#include <arm_neon.h>

#include <cstring>

namespace feedline::neon {
namespace {

// For each of four neighbouring pixels, the places of its bytes as 32-bit (r, g, b, 0). A place past 15 gives 0.
constexpr uint8_t kPlaces[4][16] = {{0, 16, 16, 16, 1, 16, 16, 16, 2, 16, 16, 16, 16, 16, 16, 16},
                                    {3, 16, 16, 16, 4, 16, 16, 16, 5, 16, 16, 16, 16, 16, 16, 16},
                                    {6, 16, 16, 16, 7, 16, 16, 16, 8, 16, 16, 16, 16, 16, 16, 16},
                                    {9, 16, 16, 16, 10, 16, 16, 16, 11, 16, 16, 16, 16, 16, 16, 16}};

// Two shifts that saturate equal one shift and a clamp.
FEEDLINE_INLINE uint32x2_t to_pixels(int32x4_t a, int32x4_t b) {
  return vreinterpret_u32_u8(vqshrn_n_u16(vcombine_u16(vqshrun_n_s32(a, 16), vqshrun_n_s32(b, 16)), kWeightBits - 16));
}

// `kTaps` is 2 or 4 where no output has more, and else 0.
template <int kTaps>
void resize_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights, uint8_t* const output[4]) {
  const uint8_t* const rows[4] = {input[0], input[1], input[2], input[3]};
  uint8_t* const targets[4] = {output[0], output[1], output[2], output[3]};
  const uint8x16_t places[4] = {vld1q_u8(kPlaces[0]), vld1q_u8(kPlaces[1]), vld1q_u8(kPlaces[2]), vld1q_u8(kPlaces[3])};
  const int *first = weights.first.data(), *taps = weights.taps.data();
  const int32_t* all = weights.weights.data();
  const ptrdiff_t count = weights.first.size(), pitch = weights.pitch;
  const int32x4_t half = vdupq_n_s32(1 << (kWeightBits - 1));
  for (ptrdiff_t x = 0; x < count; ++x) {
    const int32_t *weight = all + x * pitch, *const end = weight + taps[x];
    ptrdiff_t at = ptrdiff_t{first[x] - input_x} * 3;
    int32x4_t sums[4] = {half, half, half, half};
    do {
      const int32x4_t four = vld1q_s32(weight);
#pragma GCC unroll 4
      for (int row = 0; row < 4; ++row) {
        const uint8x16_t bytes = vld1q_u8(rows[row] + at);
        const auto pixel = [&](int tap) { return vreinterpretq_s32_u8(vqtbl1q_u8(bytes, places[tap])); };
        sums[row] = vmlaq_laneq_s32(sums[row], pixel(0), four, 0);
        sums[row] = vmlaq_laneq_s32(sums[row], pixel(1), four, 1);
        if (kTaps == 2) continue;
        sums[row] = vmlaq_laneq_s32(sums[row], pixel(2), four, 2);
        sums[row] = vmlaq_laneq_s32(sums[row], pixel(3), four, 3);
      }
      weight += 4, at += 12;
    } while (kTaps == 0 && weight < end);
    const uint32x2_t upper = to_pixels(sums[0], sums[1]), lower = to_pixels(sums[2], sums[3]);
    const uint32_t pixels[4] = {upper[0], upper[1], lower[0], lower[1]};
#pragma GCC unroll 4
    for (int row = 0; row < 4; ++row) std::memcpy(targets[row] + x * 3, &pixels[row], 4);
  }
}

}  // namespace

void resize_four_rgb_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights, uint8_t* const output[4]) {
  const auto method = weights.most_taps <= 2 ? resize_rows<2> : weights.most_taps <= 4 ? resize_rows<4> : resize_rows<0>;
  method(input, input_x, weights, output);
}

}  // namespace feedline::neon

#endif
