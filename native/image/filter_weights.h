// Which input pixels make each output pixel along one axis, and their weights in Pillow's fixed point.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace feedline {

enum class Filter { kNearest, kBox, kBilinear, kBicubic, kLanczos };

constexpr int kWeightBits = 22;
constexpr int kSplitBits = 11;

struct FilterWeights {
  // Fills in the outputs [begin, begin + count) of an axis that is resized from `input` to `output`.
  void compute(Filter filter, int input, int output, int begin, int count);

  int input_begin() const { return first.front(); }
  int input_end() const { return first.back() + taps.back(); }
  const int32_t* of(int i) const { return weights.data() + static_cast<size_t>(i) * pitch; }
  const int32_t* split_of(int i) const { return split.data() + static_cast<size_t>(i) * pitch; }

  bool identity = false;
  int pitch = 0;  // a multiple of 4, padded with zero weights
  int most_taps = 0;
  std::vector<int> first, taps;
  std::vector<int32_t> weights;
  // For 16-bit multipliers: of each two taps, both high halves in one word and both low halves in the next.
  std::vector<int32_t> split;
};

}  // namespace feedline
