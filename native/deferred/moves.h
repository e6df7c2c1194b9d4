// Renders the crops, resizes and flips that were recorded for one image.
#pragma once

#include <vector>

#include "image/geometry.h"
#include "image/pixel_table.h"

namespace feedline {

struct Recording {
  const uint8_t* data;  // a JPEG file, or packed RGB
  size_t bytes;
  bool encoded;
  Size size;
  std::vector<Move> moves;

  Size output() const { return moves.empty() ? size : moves.back().output; }
  // A window is black where it reaches outside the image.
  void add(Move::Kind kind, int x, int y, Filter filter, Size output);
  // False if the decoder leaves the file to Pillow.
  bool render(const PixelTable& table, void* target);
};

}  // namespace feedline
