// Colour adjustments and small warps of an RGB image. Each gives the bytes that Pillow does.
#pragma once

#include <vector>

#include "image/canvas.h"

namespace feedline {

struct Edit {
  // The numbers are those of `Change` in vision/edits.py.
  enum class Change {
    kBrightness,
    kContrast,
    kSaturation,
    kHue,
    kSharpness,
    kPosterize,
    kSolarize,
    kAutoContrast,
    kEqualize,
    kWarpNearest,
    kWarpBilinear,
    kWarpBicubic,
  };

  Change change;
  std::array<double, 6> amounts;
};

void run_edits(const Canvas& canvas, const std::vector<Edit>& edits, Colour fill, std::vector<uint8_t>& scratch);

}  // namespace feedline
