// The last pass over an image: mirror, look each byte up in its channel's table, and lay the result out.
// Whatever chain of casts, scalings and normalizations filled the table, the result is exact.
#pragma once

#include "cpu.h"
#include "image/image.h"

namespace feedline {

struct PixelTable {
  const void* values = nullptr;  // [channels][256], or null to keep the bytes
  int item_size = 1;             // 1, 2, 4 or 8
  bool planar = false;           // CHW rather than HWC
  bool past_cache = false;       // the target is too large to stay cached, so it is not worth fetching to be overwritten
};

void write_pixels(const View& pixels, bool mirror, const PixelTable& table, void* target);

#ifdef FEEDLINE_X86
namespace avx2 {
// For rows of at least 8 pixels. False, with nothing written, for a table that it cannot compute.
bool write_rgb_pixels(const View& pixels, bool mirror, const PixelTable& table, void* target);
}  // namespace avx2
#endif

}  // namespace feedline
