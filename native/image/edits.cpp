#include "image/edits.h"

#include <algorithm>
#include <cstring>

#include "image/blur.h"
#include "image/colour.h"
#include "image/warp.h"

namespace feedline {
namespace {

template <typename Function>
Levels tabulate(Function function) {
  Levels levels;
  for (int level = 0; level < 256; ++level) levels[level] = static_cast<uint8_t>(function(level));
  return levels;
}

template <typename Function>
void map_levels(const Canvas& canvas, Function function) {
  const Levels levels = tabulate(function);
  look_up(canvas, levels, levels, levels);
}

void map_by_histogram(const Canvas& canvas, Levels (*levels_for)(const Counts&)) {
  const std::array<Counts, 3> counts = count_levels(canvas);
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

void run_edit(const Canvas& canvas, const Edit& edit, Colour fill) {
  const double amount = edit.amounts[0];
  const float factor = static_cast<float>(std::clamp<double>(amount, 0, kLargestFactor));
  const Warp warp{edit.amounts, {canvas.width, canvas.height}, fill};
  switch (edit.change) {
    case Edit::Change::kBrightness:
      return blend_with_level(canvas, 0, factor);
    case Edit::Change::kContrast:
      return blend_with_level(canvas, mean_grey(canvas), factor);
    case Edit::Change::kSaturation:
      to_grey(canvas);
      return blend_with_image(canvas, canvas.target, factor);
    case Edit::Change::kHue:
      return shift_hue(canvas, amount);
    case Edit::Change::kSharpness:
      smooth(canvas);
      return blend_with_image(canvas, canvas.target, factor);
    case Edit::Change::kPosterize:
      return map_levels(canvas, [&](int level) { return level & (0xFF00 >> std::min(8, static_cast<int>(factor))); });
    case Edit::Change::kSolarize:
      return map_levels(canvas, [&](int at) { return amount <= at && at <= edit.amounts[1] ? 255 - at : at; });
    case Edit::Change::kAutoContrast:
      return map_by_histogram(canvas, stretched);
    case Edit::Change::kEqualize:
      return map_by_histogram(canvas, equalized);
    case Edit::Change::kWarpNearest:
      return warp_nearest(canvas, warp);
    case Edit::Change::kWarpBilinear:
      return warp_bilinear(canvas, warp);
    case Edit::Change::kWarpBicubic:
      return warp_bicubic(canvas, warp);
  }
}

}  // namespace

void run_edits(const Canvas& canvas, const std::vector<Edit>& edits, Colour fill, std::vector<uint8_t>& scratch) {
  if (edits.empty()) std::memcpy(canvas.target, canvas.source, canvas.bytes());
  if (edits.size() > 1 && scratch.size() < canvas.bytes()) scratch.resize(canvas.bytes());
  Canvas step = canvas;
  size_t left = edits.size();
  for (const Edit& edit : edits) {
    // The two buffers take turns, so that the last edit writes to the target.
    step.target = left-- % 2 ? canvas.target : scratch.data();
    run_edit(step, edit, fill);
    step.source = step.target;
  }
}

}  // namespace feedline
