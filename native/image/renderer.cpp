#include "image/renderer.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "image/resize.h"

namespace feedline {
namespace {

// The pixel that stands for coordinate `i` on an axis of `length`. A constant border is handled by the caller.
int fold(int i, int length, Border border) {
  if (border == Border::kConstant || border == Border::kEdge || length == 1) return std::clamp(i, 0, length - 1);
  const bool reflect = border == Border::kReflect;
  const int period = reflect ? 2 * length - 2 : 2 * length;
  const int phase = (i % period + period) % period;
  return phase < length ? phase : period - phase - !reflect;
}

// The start and length of the pixels that the coordinates [begin, begin + count) stand for.
std::pair<int, int> needed(int begin, int count, int length, Border border) {
  const bool mirrors = border == Border::kReflect || border == Border::kSymmetric;
  if (mirrors && (begin < 0 || begin + count > length)) return {0, length};
  const int first = std::clamp(begin, 0, length - 1);
  return {first, std::clamp(begin + count - 1, 0, length - 1) - first + 1};
}

bool is_inside(const Move& window, const Rect& region) {
  const Rect from{region.x + window.x, region.y + window.y, region.width, region.height};
  return from.x >= 0 && from.y >= 0 && from.right() <= window.input.width && from.bottom() <= window.input.height;
}

// The order of the two passes shows in the rounding, so it is Pillow's.
bool resizes_columns_first(const Move& move) {
  const int64_t fewer_rows = move.input.height - move.output.height, fewer_columns = move.input.width - move.output.width;
  return fewer_rows > 0 && fewer_rows > 2 * fewer_columns;
}

}  // namespace

Rect Renderer::prepare(const std::vector<Move>& moves, Size output) {
  if (steps_.size() < moves.size()) steps_.resize(moves.size());
  Rect region{0, 0, output.width, output.height};
  for (size_t i = moves.size(); i-- > 0;) {
    const Move& move = moves[i];
    Step& step = steps_[i];
    step.region = region;
    switch (move.kind) {
      case Move::Kind::kWindow: {
        const auto [x, width] = needed(region.x + move.x, region.width, move.input.width, move.origin->border);
        const auto [y, height] = needed(region.y + move.y, region.height, move.input.height, move.origin->border);
        region = {x, y, width, height};
        break;
      }
      case Move::Kind::kResize: {
        step.across.compute(move.origin->filter, move.input.width, move.output.width, region.x, region.width);
        step.down.compute(move.origin->filter, move.input.height, move.output.height, region.y, region.height);
        const int x = step.across.input_begin(), y = step.down.input_begin();
        region = {x, y, step.across.input_end() - x, step.down.input_end() - y};
        break;
      }
      case Move::Kind::kFlipX:
        region.x = move.input.width - region.right();
        break;
      case Move::Kind::kFlipY:
        region.y = move.input.height - region.bottom();
        break;
    }
  }
  return region;
}

View Renderer::render(const std::vector<Move>& moves, View pixels) { return render_from(0, moves, pixels); }

bool Renderer::begin_bands(const std::vector<Move>& moves, const Rect& region) {
  band_x_ = band_y_ = 0;
  for (banded_ = 0; banded_ < moves.size() && moves[banded_].kind == Move::Kind::kWindow; ++banded_) {
    if (!is_inside(moves[banded_], steps_[banded_].region)) return false;
    band_x_ += moves[banded_].x, band_y_ += moves[banded_].y;
  }
  if (banded_ == moves.size() || moves[banded_].kind != Move::Kind::kResize) return false;
  const Step& step = steps_[banded_];
  if (step.across.identity || resizes_columns_first(moves[banded_])) return false;
  const Rect input{region.x - band_x_, region.y - band_y_, region.width, region.height};
  narrowed_ = room_for_rows(input, 3, step.across, step.region.x, spare());
  return true;
}

void Renderer::add_band(View band) {
  band.rect.x -= band_x_, band.rect.y -= band_y_;
  resize_rows_into(band, steps_[banded_].across, narrowed_, buffers_[turn_]);
}

View Renderer::finish_bands(const std::vector<Move>& moves) {
  const Step& step = steps_[banded_];
  const View resized = step.down.identity ? narrowed_ : resize_columns(narrowed_, step.down, step.region.y, spare());
  return render_from(banded_ + 1, moves, resized);
}

View Renderer::render_from(size_t first, const std::vector<Move>& moves, View pixels) {
  for (size_t i = first; i < moves.size(); ++i) {
    const Move& move = moves[i];
    if (move.kind == Move::Kind::kWindow) {
      pixels = window(move, steps_[i].region, pixels);
    } else if (move.kind == Move::Kind::kResize) {
      pixels = resize(move, steps_[i], pixels);
    } else {
      pixels = flip(move, steps_[i].region, pixels);
    }
  }
  return pixels;
}

View Renderer::window(const Move& move, const Rect& region, const View& input) {
  const Rect from{region.x + move.x, region.y + move.y, region.width, region.height};
  const auto [width, height] = move.input;
  if (is_inside(move, region)) {
    View inside = input.part(from);
    inside.rect = region;
    return inside;
  }
  const int channels = input.channels;
  const Operator& op = *move.origin;
  const bool constant = op.border == Border::kConstant;
  Scratch& memory = spare();
  const View result = memory.image(region, channels);
  const int inner_begin = std::clamp(0, from.x, from.right()), inner_end = std::clamp(width, inner_begin, from.right());
  for (int y = from.y; y < from.bottom(); ++y) {
    uint8_t* target = memory.data() + (y - from.y) * result.stride;
    const int source_y = fold(y, height, op.border);
    const auto border = [&](int begin, int end) {
      for (int x = begin; x < end; ++x, target += channels) {
        const uint8_t* pixel = constant ? nullptr : input.at(fold(x, width, op.border), source_y);
        for (int c = 0; c < channels; ++c) target[c] = constant ? op.fill[c < 3 ? c : 0] : pixel[c];
      }
    };
    if (inner_begin == inner_end || (constant && source_y != y)) {
      border(from.x, from.right());
      continue;
    }
    border(from.x, inner_begin);
    const size_t bytes = static_cast<size_t>(inner_end - inner_begin) * channels;
    std::memcpy(target, input.at(inner_begin, source_y), bytes);
    target += bytes;
    border(inner_end, from.right());
  }
  return result;
}

View Renderer::resize(const Move& move, const Step& step, View input) {
  const bool columns_first = resizes_columns_first(move);
  if (columns_first) input = resize_columns(input, step.down, step.region.y, spare());
  if (!step.across.identity) input = resize_rows(input, step.across, step.region.x, spare());
  if (!columns_first && !step.down.identity) input = resize_columns(input, step.down, step.region.y, spare());
  return input;
}

View Renderer::flip(const Move& move, const Rect& region, const View& input) {
  Scratch& memory = spare();
  const int channels = input.channels;
  const View result = memory.image(region, channels);
  for (int y = 0; y < region.height; ++y) {
    uint8_t* target = memory.data() + y * result.stride;
    if (move.kind == Move::Kind::kFlipY) {
      std::memcpy(target, input.at(input.rect.x, input.rect.bottom() - 1 - y), result.stride);
      continue;
    }
    const uint8_t* source = input.at(input.rect.right(), input.rect.y + y);
    for (int x = 0; x < region.width; ++x, target += channels) {
      source -= channels;
      for (int c = 0; c < channels; ++c) target[c] = source[c];
    }
  }
  return result;
}

}  // namespace feedline
