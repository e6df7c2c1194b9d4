// The steps that Pillow's colour adjustments are made of, with its bytes.
#pragma once

#include "image/canvas.h"

namespace feedline {

using Levels = std::array<uint8_t, 256>;
using Counts = std::array<uint32_t, 256>;

// A larger factor gives the same bytes in an adjustment, and could overflow an int.
constexpr float kLargestFactor = 256;

// Moves from `base` towards the source by `factor`, and beyond it above 1. `base` may be the target.
void blend_with_image(const Canvas& canvas, const uint8_t* base, float factor);
void blend_with_level(const Canvas& canvas, int base, float factor);
void look_up(const Canvas& canvas, const Levels& red, const Levels& green, const Levels& blue);
// Writes the grey level to all three channels.
void to_grey(const Canvas& canvas);
// `share` is the part of a full turn.
void shift_hue(const Canvas& canvas, double share);

// These only read the source.
int mean_grey(const Canvas& canvas);
std::array<Counts, 3> count_levels(const Canvas& canvas);

}  // namespace feedline
