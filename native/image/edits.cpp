#include "image/edits.h"

#include <algorithm>
#include <cstring>

#include "cpu.h"

#ifdef __GNUC__
#define FEEDLINE_INLINE inline __attribute__((always_inline))
#else
#define FEEDLINE_INLINE inline
#endif

namespace feedline {
namespace {

using Levels = std::array<uint8_t, 256>;
using Counts = std::array<uint32_t, 256>;

inline uint8_t blend(int base, int value, float factor) {
  const float mixed = static_cast<float>(base) + factor * static_cast<float>(value - base);
  return static_cast<uint8_t>(std::clamp(static_cast<int>(mixed), 0, 255));
}

inline int grey(const uint8_t* pixel) { return (pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 0x8000) >> 16; }

template <typename Function>
Levels tabulate(Function function) {
  Levels levels;
  for (int level = 0; level < 256; ++level) levels[level] = static_cast<uint8_t>(function(level));
  return levels;
}

void look_up(const Canvas& canvas, const Levels& red, const Levels& green, const Levels& blue) {
  const uint8_t* __restrict in = canvas.source;
  uint8_t* __restrict out = canvas.target;
  for (size_t at = 0, end = canvas.bytes(); at < end; at += 3) {
    out[at] = red[in[at]];
    out[at + 1] = green[in[at + 1]];
    out[at + 2] = blue[in[at + 2]];
  }
}

template <typename Function>
void map_levels(const Canvas& canvas, Function function) {
  const Levels levels = tabulate(function);
  look_up(canvas, levels, levels, levels);
}

void map_by_histogram(const Canvas& canvas, Levels (*levels_for)(const Counts&)) {
  std::array<Counts, 3> counts{};
  for (const uint8_t *in = canvas.source, *end = in + canvas.bytes(); in < end; in += 3)
    for (int channel = 0; channel < 3; ++channel) ++counts[channel][in[channel]];
  look_up(canvas, levels_for(counts[0]), levels_for(counts[1]), levels_for(counts[2]));
}

int lightest(const Counts& counts) {
  int level = 255;
  while (!counts[level]) --level;
  return level;
}

Levels stretched(const Counts& counts) {
  int low = 0;
  while (!counts[low]) ++low;
  const int high = lightest(counts);
  const double scale = high > low ? 255.0 / (high - low) : 1.0, offset = high > low ? -low * scale : 0.0;
  return tabulate([&](int level) { return std::clamp(static_cast<int>(level * scale + offset), 0, 255); });
}

Levels equalized(const Counts& counts) {
  uint32_t total = 0;
  for (uint32_t count : counts) total += count;
  const uint32_t step = (total - counts[lightest(counts)]) / 255;
  uint32_t below = step / 2;
  return tabulate([&](int level) {
    const uint32_t result = step ? std::min(below / step, 255u) : level;
    below += counts[level];
    return result;
  });
}

// The loops that the compiler vectorizes. They are inlined into one function for each instruction set.
FEEDLINE_INLINE int mean_grey(const Canvas& canvas) {
  uint64_t sum = 0;
  for (int y = 0; y < canvas.height; ++y) {
    const uint8_t* row = canvas.source + size_t{3} * canvas.width * y;
    uint32_t row_sum = 0;
    for (ptrdiff_t x = 0; x < canvas.width; ++x) row_sum += grey(row + 3 * x);
    sum += row_sum;
  }
  return static_cast<int>(static_cast<double>(sum) / static_cast<double>(canvas.pixels()) + 0.5);
}

FEEDLINE_INLINE void saturate(const uint8_t* __restrict in, uint8_t* __restrict out, size_t bytes, float factor) {
  for (size_t at = 0; at < bytes; at += 3) {
    const int base = grey(in + at);
    for (int channel = 0; channel < 3; ++channel) out[at + channel] = blend(base, in[at + channel], factor);
  }
}

FEEDLINE_INLINE void sharpen(const Canvas& canvas, float factor) {
  std::memcpy(canvas.target, canvas.source, canvas.bytes());
  const ptrdiff_t stride = ptrdiff_t{3} * canvas.width;
  for (int y = 1; y + 1 < canvas.height; ++y) {
    const uint8_t* __restrict in = canvas.source + stride * y;
    uint8_t* __restrict out = canvas.target + stride * y;
    const auto column = [&](ptrdiff_t at) { return in[at - stride] + in[at] + in[at + stride]; };
    for (ptrdiff_t at = 3; at < stride - 3; ++at) {
      const uint16_t sum = static_cast<uint16_t>(column(at - 3) + column(at) + column(at + 3) + 4 * in[at] + 6);
      out[at] = blend(sum / 13, in[at], factor);
    }
  }
}

FEEDLINE_INLINE void run_edit(const Canvas& canvas, const Edit& edit, Colour fill) {
  const double amount = edit.amounts[0];
  // From 256 on, every factor gives the same bytes. The limit keeps products within an int.
  const float factor = static_cast<float>(std::clamp(amount, 0.0, 256.0));
  switch (edit.change) {
    case Edit::Change::kBrightness:
      return map_levels(canvas, [&](int level) { return blend(0, level, factor); });
    case Edit::Change::kContrast:
      return map_levels(canvas, [&, base = mean_grey(canvas)](int level) { return blend(base, level, factor); });
    case Edit::Change::kSaturation:
      return saturate(canvas.source, canvas.target, canvas.bytes(), factor);
    case Edit::Change::kHue:
      return shift_hue(canvas, amount);
    case Edit::Change::kSharpness:
      return sharpen(canvas, factor);
    case Edit::Change::kPosterize:
      return map_levels(canvas, [&](int level) { return level & (0xFF00 >> std::min(8, static_cast<int>(factor))); });
    case Edit::Change::kSolarize:
      return map_levels(canvas, [&](int at) { return amount <= at && at <= edit.amounts[1] ? 255 - at : at; });
    case Edit::Change::kAutoContrast:
      return map_by_histogram(canvas, stretched);
    case Edit::Change::kEqualize:
      return map_by_histogram(canvas, equalized);
    case Edit::Change::kWarpNearest:
      return warp_nearest(canvas, edit.amounts, fill);
    case Edit::Change::kWarpBilinear:
      return warp_bilinear(canvas, edit.amounts, fill);
  }
}

void run_portably(const Canvas& canvas, const Edit& edit, Colour fill) { run_edit(canvas, edit, fill); }

#ifdef FEEDLINE_X86
FEEDLINE_AVX2 void run_with_avx2(const Canvas& canvas, const Edit& edit, Colour fill) { run_edit(canvas, edit, fill); }
#else
constexpr auto run_with_avx2 = run_portably;
#endif

}  // namespace

void run_edits(const Canvas& canvas, const std::vector<Edit>& edits, Colour fill, std::vector<uint8_t>& scratch) {
  if (edits.empty()) std::memcpy(canvas.target, canvas.source, canvas.bytes());
  if (edits.size() > 1 && scratch.size() < canvas.bytes()) scratch.resize(canvas.bytes());
  Canvas step = canvas;
  size_t left = edits.size();
  for (const Edit& edit : edits) {
    // The two buffers take turns, so that the last edit writes to the target.
    step.target = left-- % 2 ? canvas.target : scratch.data();
    (use_avx2() ? run_with_avx2 : run_portably)(step, edit, fill);
    step.source = step.target;
  }
}

}  // namespace feedline
