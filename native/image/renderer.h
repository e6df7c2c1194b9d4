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

 private:
  struct Step {
    Rect region;  // of the move's output
    FilterWeights across, down;
  };

  View window(const Move& move, const Rect& region, const View& input);
  View resize(const Move& move, const Step& step, View input);
  View flip(const Move& move, const Rect& region, const View& input);
  Scratch& spare() { return buffers_[turn_ ^= 1]; }

  std::vector<Step> steps_;
  Scratch buffers_[2];
  int turn_ = 0;
};

}  // namespace feedline
