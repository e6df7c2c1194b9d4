// Tells whether libjpeg is certain to decode a file without an error, without decoding it.
//
// libjpeg stops at a fault in a marker segment, and Pillow at a file that ends early. Damage inside the coded data
// of a sequential scan is only ever a warning. So a file whose segments are all in order, and whose one scan runs up
// to the end marker, cannot fail, and decoding it can wait. Whatever is unusual counts as not sound.
#pragma once

#include <cstddef>
#include <cstdint>

#include "image/image.h"

namespace feedline {

struct SoundJpeg {
  size_t bytes = 0;  // up to and including the end marker; 0 if the file is not sound
  Size size;
};

SoundJpeg check_jpeg(const uint8_t* data, size_t size);

}  // namespace feedline
