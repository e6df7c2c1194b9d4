#include "image/geometry.h"

#include <algorithm>
#include <cmath>

#include "random.h"

namespace feedline {
namespace {

// Keeps sums of coordinates within an int.
constexpr int64_t kLongestSide = 1 << 28;

int centred(int outer, int inner, bool round_to_even) {
  const double half = (outer - inner) / 2.0;
  if (!round_to_even) return static_cast<int>(std::floor(half));
  return static_cast<int>(half < 0 ? std::trunc(half) : std::nearbyint(half));
}

Rect draw_box(const Operator& op, Size size, Rng& rng) {
  const double area = static_cast<double>(size.pixels());
  for (int attempt = 0; attempt < op.attempts; ++attempt) {
    const double target = area * rng.uniform(op.scale[0], op.scale[1]);
    const double aspect = std::exp(rng.uniform(std::log(op.ratio[0]), std::log(op.ratio[1])));
    const double w = std::nearbyint(std::sqrt(target * aspect)), h = std::nearbyint(std::sqrt(target / aspect));
    if (0 < w && w <= size.width && 0 < h && h <= size.height) {
      Rect box{0, 0, static_cast<int>(w), static_cast<int>(h)};
      box.y = static_cast<int>(rng.below(size.height - box.height + 1));
      box.x = static_cast<int>(rng.below(size.width - box.width + 1));
      return box;
    }
  }
  int w = size.width, h = size.height;
  const double aspect = static_cast<double>(w) / h;
  if (aspect < op.ratio[0]) h = std::max(1, static_cast<int>(std::nearbyint(w / op.ratio[0])));
  if (aspect > op.ratio[1]) w = std::max(1, static_cast<int>(std::nearbyint(h * op.ratio[1])));
  return {(size.width - w) / 2, (size.height - h) / 2, w, h};
}

}  // namespace

bool resolve(const Operator& op, uint64_t key, Size& size, std::vector<Move>& moves) {
  Rng rng(key);
  const auto add = [&](Move::Kind kind, int x, int y, int64_t width, int64_t height) {
    if (width < 1 || height < 1 || width > kLongestSide || height > kLongestSide) return false;
    const Size output{static_cast<int>(width), static_cast<int>(height)};
    moves.push_back({kind, size, output, x, y, &op});
    size = output;
    return true;
  };
  const auto window = [&](int x, int y, int64_t w, int64_t h) { return add(Move::Kind::kWindow, x, y, w, h); };
  const auto resize = [&](int64_t w, int64_t h) { return add(Move::Kind::kResize, 0, 0, w, h); };
  const auto [left, top, right, bottom] = op.padding;
  const int padded_width = size.width + left + right, padded_height = size.height + top + bottom;

  switch (op.kind) {
    case Operator::Kind::kResize:
      return resize(op.width, op.height);
    case Operator::Kind::kResizeShorter: {
      int64_t shorter = std::min(size.width, size.height), longer = std::max(size.width, size.height);
      if (op.width) longer = op.width * longer / shorter, shorter = op.width;
      if (op.height && (!op.width || longer > op.height))
        shorter = std::max<int64_t>(1, op.height * shorter / longer), longer = op.height;
      return size.width <= size.height ? resize(shorter, longer) : resize(longer, shorter);
    }
    case Operator::Kind::kCrop:
      return op.x + op.width <= size.width && op.y + op.height <= size.height && window(op.x, op.y, op.width, op.height);
    case Operator::Kind::kCenterCrop:
      return window(centred(size.width, op.width, op.round_to_even), centred(size.height, op.height, op.round_to_even),
                    op.width, op.height);
    case Operator::Kind::kPad:
      return window(-left, -top, padded_width, padded_height);
    case Operator::Kind::kRandomCrop: {
      const int short_x = std::max(0, op.width - padded_width), short_y = std::max(0, op.height - padded_height);
      if ((short_x || short_y) && !op.pad_if_needed) return false;
      const int y = static_cast<int>(rng.below(padded_height + 2 * short_y - op.height + 1)) - short_y;
      const int x = static_cast<int>(rng.below(padded_width + 2 * short_x - op.width + 1)) - short_x;
      if (!short_x && !short_y) return window(x - left, y - top, op.width, op.height);
      return window(-left, -top, padded_width, padded_height) && window(x, y, op.width, op.height);
    }
    case Operator::Kind::kRandomResizedCrop: {
      const Rect box = draw_box(op, size, rng);
      return window(box.x, box.y, box.width, box.height) && resize(op.width, op.height);
    }
    case Operator::Kind::kFlipX:
    case Operator::Kind::kFlipY: {
      const Move::Kind kind = op.kind == Operator::Kind::kFlipX ? Move::Kind::kFlipX : Move::Kind::kFlipY;
      return rng.random() >= op.probability || add(kind, 0, 0, size.width, size.height);
    }
  }
  return false;
}

}  // namespace feedline
