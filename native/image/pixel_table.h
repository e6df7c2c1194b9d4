// The last pass over an image: mirror, look each byte up in its channel's table, and lay the result out.
// Whatever chain of casts, scalings and normalizations filled the table, the result is exact.
#pragma once

#include "image/image.h"

namespace feedline {

struct PixelTable {
  const void* values = nullptr;  // [channels][256], or null to keep the bytes
  int item_size = 1;             // 1, 2, 4 or 8
  bool planar = false;           // CHW rather than HWC
};

void write_pixels(const View& pixels, bool mirror, const PixelTable& table, void* target);

}  // namespace feedline
