#include "image/filter_weights.h"

#include <algorithm>
#include <cmath>

namespace feedline {
namespace {

double sinc(double x) {
  constexpr double kPi = 3.14159265358979323846;
  return x == 0.0 ? 1.0 : std::sin(x * kPi) / (x * kPi);
}

double radius_of(Filter filter) {
  return filter == Filter::kLanczos ? 3.0 : filter == Filter::kBicubic ? 2.0 : filter == Filter::kBilinear ? 1.0 : 0.5;
}

double response(Filter filter, double x) {
  const double d = std::fabs(x);
  switch (filter) {
    case Filter::kBilinear:
      return d < 1.0 ? 1.0 - d : 0.0;
    case Filter::kBicubic:  // Keys' cubic with a = -0.5
      if (d < 1.0) return (1.5 * d - 2.5) * d * d + 1;
      return d < 2.0 ? (((d - 5) * d + 8) * d - 4) * -0.5 : 0.0;
    case Filter::kLanczos:
      return -3.0 <= x && x < 3.0 ? sinc(x) * sinc(x / 3) : 0.0;
    default:
      return -0.5 < x && x <= 0.5 ? 1.0 : 0.0;
  }
}

int32_t pair(int32_t a, int32_t b) {
  return static_cast<int32_t>((static_cast<uint32_t>(a) & 0xFFFF) | (static_cast<uint32_t>(b) << 16));
}

}  // namespace

void FilterWeights::compute(Filter filter, int input, int output, int begin, int count) {
  identity = input == output;
  const bool single_tap = identity || filter == Filter::kNearest;
  const double scale = static_cast<double>(input) / output;
  const double stretch = std::max(scale, 1.0), reach = radius_of(filter) * stretch, shrink = 1.0 / stretch;
  pitch = single_tap ? 4 : static_cast<int>(std::ceil(reach)) / 2 * 4 + 4;
  first.resize(count);
  taps.assign(count, 1);
  weights.assign(static_cast<size_t>(count) * pitch, 0);

  if (single_tap) {
    // Pillow adds the step up, and its rounding errors decide ties.
    double position = scale * 0.5;
    for (int i = -begin; i < count; ++i, position += scale) {
      if (i < 0) continue;
      first[i] = std::min(static_cast<int>(position), input - 1);
      weights[static_cast<size_t>(i) * pitch] = 1 << kWeightBits;
    }
  } else {
    std::vector<double> exact(pitch);
    for (int i = 0; i < count; ++i) {
      const double centre = (begin + i + 0.5) * scale;
      first[i] = std::max(0, static_cast<int>(centre - reach + 0.5));
      taps[i] = std::min(input, static_cast<int>(centre + reach + 0.5)) - first[i];
      double total = 0;
      for (int t = 0; t < taps[i]; ++t) total += exact[t] = response(filter, (t + first[i] - centre + 0.5) * shrink);
      for (int t = 0; t < taps[i]; ++t) {
        const double scaled = (total == 0 ? exact[t] : exact[t] / total) * (1 << kWeightBits);
        weights[static_cast<size_t>(i) * pitch + t] = static_cast<int32_t>(scaled + (scaled < 0 ? -0.5 : 0.5));
      }
    }
  }

  most_taps = *std::max_element(taps.begin(), taps.end());
  split.resize(weights.size());
  constexpr int32_t kLow = (1 << kSplitBits) - 1;
  for (size_t t = 0; t < weights.size(); t += 2) {
    split[t] = pair(weights[t] >> kSplitBits, weights[t + 1] >> kSplitBits);
    split[t + 1] = pair(weights[t] & kLow, weights[t + 1] & kLow);
  }
}

}  // namespace feedline
