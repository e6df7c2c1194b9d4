// Runs a list of moves on the pixels that matter. It walks the list backwards to find the region that each
// move needs from the one before, so the decoder and every resize skip whatever is cropped away later.
#pragma once

#include <vector>

#include "image/geometry.h"

namespace feedline {

class Renderer {
 public:
  // Returns the region of the first input that render() needs, for a final image of `output`.
  Rect prepare(const std::vector<Move>& moves, Size output);
  View render(const std::vector<Move>& moves, View pixels);

  // The same for the pixels of an open decoder, of which `region` is needed. False if it fails.
  //
  // Where the first move to touch pixels resizes rows, they are taken in bands, and each is narrowed while it is still
  // in the cache. A large photograph then never exists at its full size.
  template <typename Decoder>
  bool render(const std::vector<Move>& moves, const Rect& region, Decoder& decoder, Scratch& memory, View& result) {
    const bool in_bands = begin_bands(moves, region);
    const BandSink sink = in_bands ? [this](const View& band) { add_band(band); } : BandSink{};
    if (!decoder.decode(region, memory, result, sink)) return false;
    result = in_bands ? finish_bands(moves) : render(moves, result);
    return true;
  }

 private:
  struct Step {
    Rect region;  // of the move's output
    FilterWeights across, down;
  };

  bool begin_bands(const std::vector<Move>& moves, const Rect& region);
  void add_band(View band);
  View finish_bands(const std::vector<Move>& moves);
  View render_from(size_t first, const std::vector<Move>& moves, View pixels);
  View window(const Move& move, const Rect& region, const View& input);
  View resize(const Move& move, const Step& step, View input);
  View flip(const Move& move, const Rect& region, const View& input);
  Scratch& spare() { return buffers_[turn_ ^= 1]; }

  std::vector<Step> steps_;
  Scratch buffers_[2];
  int turn_ = 0;

  size_t banded_ = 0;            // the resize that takes the bands
  int band_x_ = 0, band_y_ = 0;  // where its input begins in theirs
  View narrowed_;
};

}  // namespace feedline
