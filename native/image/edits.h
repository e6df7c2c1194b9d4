// Colour adjustments and small warps of an RGB image. Each gives the bytes that Pillow does.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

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
  };

  Change change;
  std::array<double, 6> amounts;
};

// Tightly packed RGB. `source` and `target` do not overlap.
struct Canvas {
  const uint8_t* source;
  uint8_t* target;
  int width, height;

  size_t pixels() const { return static_cast<size_t>(width) * height; }
  size_t bytes() const { return 3 * pixels(); }
};

using Colour = std::array<uint8_t, 3>;

void run_edits(const Canvas& canvas, const std::vector<Edit>& edits, Colour fill, std::vector<uint8_t>& scratch);

// `inverse` takes a point of the target to the source. With nearest, it must stay within 16.16 fixed point.
void warp_nearest(const Canvas& canvas, const std::array<double, 6>& inverse, Colour fill);
void warp_bilinear(const Canvas& canvas, const std::array<double, 6>& inverse, Colour fill);
void shift_hue(const Canvas& canvas, double share);

}  // namespace feedline
