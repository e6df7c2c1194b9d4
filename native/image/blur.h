// Pillow's SMOOTH and GaussianBlur filters, with its bytes.
#pragma once

#include "image/canvas.h"

namespace feedline {

// The cost of a blur grows with its radius, and the sums of a box must fit 16 bits.
constexpr float kLargestBlur = 16;

void smooth(const Canvas& canvas);
// Three box blurs along each axis. The radii are standard deviations, from 0 to kLargestBlur.
void gaussian_blur(const Canvas& canvas, float across, float down);

}  // namespace feedline
