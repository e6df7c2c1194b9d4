// Turns geometric operators into moves for one image: it makes their draws and works out every size.
// The operators in feedline/vision are the twins of this code, and tests hold them equal.
#pragma once

#include <array>
#include <vector>

#include "image/filter_weights.h"
#include "image/image.h"

namespace feedline {

enum class Border { kConstant, kEdge, kReflect, kSymmetric };

struct Operator {
  enum class Kind { kResize, kResizeShorter, kCrop, kCenterCrop, kRandomCrop, kRandomResizedCrop, kPad, kFlipX, kFlipY };

  Kind kind = Kind::kResize;
  int x = 0, y = 0, width = 0, height = 0;  // kResizeShorter: the shorter side and the limit of the longer; 0 is none
  Filter filter = Filter::kBilinear;
  std::array<int, 4> padding{};  // left, top, right, bottom
  Border border = Border::kConstant;
  std::array<uint8_t, 3> fill{};
  bool pad_if_needed = false;
  bool round_to_even = false;
  std::array<double, 2> scale{}, ratio{};
  int attempts = 0;
  double probability = 1;
};

struct Move {
  enum class Kind { kWindow, kResize, kFlipX, kFlipY };

  Kind kind;
  Size input, output;
  int x, y;  // where a window begins in its input; it may reach outside
  const Operator* origin;
};

// Appends the moves of `op` on an image of `size`, and updates `size`. False if the image does not suit it.
bool resolve(const Operator& op, uint64_t key, Size& size, std::vector<Move>& moves);

}  // namespace feedline
