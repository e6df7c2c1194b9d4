#include "image/gaussian.h"

#include <algorithm>
#include <cmath>

#include "cpu.h"

namespace feedline {
namespace {

using Weights = std::vector<uint16_t>;

// From the centre outwards, without the zeros at the end. Both halves together add up to 256.
Weights weights_of(Gaussian gaussian) {
  const int radius = gaussian.size / 2;
  std::vector<double> bell(radius + 1);
  double side = 0;
  for (int at = radius; at > 0; --at) side += bell[at] = std::exp(at * at * (-0.5 / (gaussian.sigma * gaussian.sigma)));
  Weights weights(radius + 1);
  weights[0] = 256;
  // Each rounding error is carried to the next weight.
  double error = 0;
  for (int at = radius; at > 0; --at) {
    const double exact = bell[at] * (1 / (2 * side + 1)) * 256 + error, rounded = std::nearbyint(exact);
    error = exact - rounded;
    weights[at] = static_cast<uint16_t>(std::max(rounded, 0.0));
    weights[0] = static_cast<uint16_t>(weights[0] - 2 * weights[at]);
  }
  while (weights.size() > 1 && !weights.back()) weights.pop_back();
  return weights;
}

ptrdiff_t reflect(ptrdiff_t at, ptrdiff_t length) {
  if (length == 1) return 0;
  const ptrdiff_t period = 2 * length - 2, phase = std::abs(at) % period;
  return phase < length ? phase : period - phase;
}

#ifdef __GNUC__
__attribute__((always_inline))
#endif
inline void blur(const Canvas& canvas, const Weights& across, const Weights& down) {
  const ptrdiff_t stride = ptrdiff_t{3} * canvas.width, reach = across.size() - 1, rows = down.size();
  std::vector<uint16_t> padded(stride + 6 * reach);
  std::vector<uint32_t> totals(stride);
  uint16_t* const line = padded.data() + 3 * reach;
  uint32_t* __restrict sums = totals.data();
  for (ptrdiff_t y = 0; y < canvas.height; ++y) {
    const uint8_t* middle = canvas.source + stride * y;
    const uint16_t centre_down = down[0];
    for (ptrdiff_t at = 0; at < stride; ++at) line[at] = static_cast<uint16_t>(middle[at] * centre_down);
    for (ptrdiff_t step = 1; step < rows; ++step) {
      const uint8_t* above = canvas.source + stride * reflect(y - step, canvas.height);
      const uint8_t* below = canvas.source + stride * reflect(y + step, canvas.height);
      const uint16_t weight = down[step];
      for (ptrdiff_t at = 0; at < stride; ++at) line[at] = static_cast<uint16_t>(line[at] + (above[at] + below[at]) * weight);
    }
    for (ptrdiff_t step = 1; step <= reach; ++step)
      for (ptrdiff_t x : {-step, canvas.width - 1 + step}) std::copy_n(line + 3 * reflect(x, canvas.width), 3, line + 3 * x);

    const uint32_t centre_across = across[0];
    for (ptrdiff_t at = 0; at < stride; ++at) sums[at] = line[at] * centre_across + 0x8000;
    for (ptrdiff_t step = 1; step <= reach; ++step) {
      const uint32_t weight = across[step];
      for (ptrdiff_t at = 0; at < stride; ++at) sums[at] += (line[at - 3 * step] + line[at + 3 * step]) * weight;
    }
    uint8_t* __restrict out = canvas.target + stride * y;
    for (ptrdiff_t at = 0; at < stride; ++at) out[at] = static_cast<uint8_t>(sums[at] >> 16);
  }
}

#ifdef FEEDLINE_X86
FEEDLINE_AVX2 void blur_avx2(const Canvas& canvas, const Weights& across, const Weights& down) { blur(canvas, across, down); }
#endif

}  // namespace

void gaussian_blur(const Canvas& canvas, Gaussian across, Gaussian down) {
#ifdef FEEDLINE_X86
  if (use_avx2()) return blur_avx2(canvas, weights_of(across), weights_of(down));
#endif
  blur(canvas, weights_of(across), weights_of(down));
}

}  // namespace feedline
