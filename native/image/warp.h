// Affine warps with the bytes of Pillow's.
#pragma once

#include "image/canvas.h"
#include "image/image.h"

namespace feedline {

struct Warp {
  std::array<double, 6> inverse;  // takes a point of the target to the source
  Size output;                    // of the target; the canvas has the size of the source
  Colour fill;
};

// Every coordinate must stay within 16.16 fixed point.
void warp_nearest(const Canvas& canvas, const Warp& warp);
void warp_bilinear(const Canvas& canvas, const Warp& warp);
void warp_bicubic(const Canvas& canvas, const Warp& warp);

}  // namespace feedline
