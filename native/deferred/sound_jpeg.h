// Tells whether libjpeg is certain to decode a file without an error, without decoding it.
//
// libjpeg stops at a fault in a marker segment, and Pillow at a file that ends early. Damage inside the coded data
// of a sequential scan is only ever a warning. So a file whose segments are all in order, and whose one scan runs up
// to the end marker, cannot fail, and decoding it can wait. Whatever is unusual counts as not sound.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "image/image.h"

namespace feedline {

struct SoundJpeg {
  size_t bytes = 0;  // up to and including the end marker; 0 if the file is not sound
  Size size;
};

SoundJpeg check_jpeg(const uint8_t* data, size_t size);

struct JpegHeader {
  struct Table {
    int number;
    std::array<uint8_t, 64> steps;  // row by row
  };

  size_t bytes = 0;  // up to the coded data; 0 if the header is not sound, or not all there
  Size size;
  bool restarts = false;
  std::vector<Table> quantization;
  // The frame, application and comment segments: each one's marker, and where its length is.
  std::vector<std::pair<int, size_t>> described;
};

JpegHeader read_jpeg_header(const uint8_t* data, size_t size);

}  // namespace feedline
