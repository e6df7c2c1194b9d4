#include "deferred/moves.h"

#include "image/renderer.h"
#include "jpeg/jpeg_decoder.h"

namespace feedline {

void Recording::add(Move::Kind kind, int x, int y, Filter filter, Size next) {
  static const auto origins = [] {
    std::array<Operator, static_cast<int>(Filter::kLanczos) + 1> all;
    for (size_t at = 0; at < all.size(); ++at) all[at].filter = static_cast<Filter>(at);
    return all;
  }();
  moves.push_back({kind, output(), next, x, y, &origins[static_cast<int>(filter)]});
}

bool Recording::render(const PixelTable& table, void* target) {
  thread_local struct {
    JpegDecoder decoder;
    Renderer renderer;
    Scratch decoded;
  } workspace;
  const bool mirror = !moves.empty() && moves.back().kind == Move::Kind::kFlipX;
  if (mirror) moves.pop_back();
  const Rect region = workspace.renderer.prepare(moves, output());
  View pixels;
  if (encoded) {
    JpegDecoder& decoder = workspace.decoder;
    if (!decoder.open(data, bytes) || !(decoder.size() == size)) return false;
    if (!workspace.renderer.render(moves, region, decoder, workspace.decoded, pixels)) return false;
  } else {
    const View stored{data, data + bytes, ptrdiff_t{3} * size.width, 3, {0, 0, size.width, size.height}};
    pixels = workspace.renderer.render(moves, stored.part(region));
  }
  write_pixels(pixels, mirror, table, target);
  return true;
}

}  // namespace feedline
