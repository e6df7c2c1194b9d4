#include "image/resize.h"

#include <algorithm>

namespace feedline {
namespace {

#ifdef FEEDLINE_X86
using avx2::resize_four_rgb_rows;
#elif defined(FEEDLINE_NEON)
using neon::resize_four_rgb_rows;
#endif

constexpr int32_t kHalf = 1 << (kWeightBits - 1);

uint8_t to_byte(int32_t sum) { return static_cast<uint8_t>(std::clamp(sum >> kWeightBits, 0, 255)); }

template <int kChannels>
void resize_row(const View& input, int y, const FilterWeights& weights, int channel, uint8_t* output) {
  const int step = input.channels;
  for (size_t i = 0; i < weights.first.size(); ++i, output += step) {
    const uint8_t* pixel = input.at(weights.first[i], y) + channel;
    const int32_t* weight = weights.of(i);
    int32_t sums[kChannels] = {};
    for (int t = 0; t < weights.taps[i]; ++t)
      for (int c = 0; c < kChannels; ++c) sums[c] += pixel[ptrdiff_t{t} * step + c] * weight[t];
    for (int c = 0; c < kChannels; ++c) output[channel + c] = to_byte(sums[c] + kHalf);
  }
}

void blend_rows(const uint8_t* top, ptrdiff_t stride, const int32_t* weight, int taps, uint8_t* output,
                ptrdiff_t bytes) {
  constexpr ptrdiff_t kSpan = 256;  // short enough for the stack, long enough for the compiler's vectorizer
  for (ptrdiff_t start = 0; start < bytes; start += kSpan) {
    const ptrdiff_t count = std::min(kSpan, bytes - start);
    int32_t sums[kSpan];
    std::fill_n(sums, count, kHalf);
    for (int t = 0; t < taps; ++t)
      for (ptrdiff_t i = 0; i < count; ++i) sums[i] += top[t * stride + start + i] * weight[t];
    for (ptrdiff_t i = 0; i < count; ++i) output[start + i] = to_byte(sums[i]);
  }
}

}  // namespace

View room_for_rows(const Rect& input, int channels, const FilterWeights& weights, int x, Scratch& memory) {
  const int width = static_cast<int>(weights.first.size());
  // The spare columns take the bytes that the vector kernel writes past each row.
  return memory.image({x, input.y, width + 2, input.height}, channels).part({x, input.y, width, input.height});
}

View resize_rows(const View& input, const FilterWeights& weights, int x, Scratch& memory) {
  const View result = room_for_rows(input.rect, input.channels, weights, x, memory);
  resize_rows_into(input, weights, result, memory);
  return result;
}

void resize_rows_into(const View& input, const FilterWeights& weights, const View& result, Scratch& memory) {
  const Rect& from = input.rect;
  const auto output = [&](int y) { return memory.data() + (y - result.rect.y) * result.stride; };
  int y = from.y;
#if defined(FEEDLINE_X86) || defined(FEEDLINE_NEON)
  if (input.channels == 3 && result.rect.width >= 4 && (use_avx2() || use_neon())) {
    int safe_end = from.bottom();
    while (safe_end > y && input.end - input.at(from.right(), safe_end - 1) < 13) --safe_end;
    for (; y < safe_end; y = std::min(y + 4, safe_end)) {
      const uint8_t* rows[4];
      uint8_t* targets[4];
      for (int i = 0; i < 4; ++i) {
        const int row = std::min(y + i, safe_end - 1);
        rows[i] = input.at(from.x, row);
        targets[i] = output(row);
      }
      resize_four_rgb_rows(rows, from.x, weights, targets);
    }
  }
#endif
  for (; y < from.bottom(); ++y) {
    if (input.channels == 3) {
      resize_row<3>(input, y, weights, 0, output(y));
    } else {
      for (int c = 0; c < input.channels; ++c) resize_row<1>(input, y, weights, c, output(y));
    }
  }
}

View resize_columns(const View& input, const FilterWeights& weights, int y, Scratch& memory) {
  const int height = static_cast<int>(weights.first.size());
  const View result = memory.image({input.rect.x, y, input.rect.width, height}, input.channels);
  for (int i = 0; i < height; ++i) {
    const uint8_t* top = input.at(input.rect.x, weights.first[i]);
    uint8_t* output = memory.data() + i * result.stride;
#ifdef FEEDLINE_X86
    if (result.stride >= 32 && use_avx2()) {
      avx2::blend_rows(top, input.stride, weights.split_of(i), weights.taps[i], output, result.stride);
      continue;
    }
#endif
    blend_rows(top, input.stride, weights.of(i), weights.taps[i], output, result.stride);
  }
  return result;
}

}  // namespace feedline
