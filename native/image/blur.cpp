#include "image/blur.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "image/image.h"

namespace feedline {
namespace {

constexpr int kPasses = 3;

// A box of a fractional radius: whole taps, and a lighter one at each end. Weights have 24 bits.
class Box {
 public:
  // Which steps are in float and which in double shows in the weights.
  explicit Box(float deviation) {
    const float variance = deviation * deviation / kPasses;
    const float length = static_cast<float>(std::sqrt(12.0 * variance + 1.0));
    const float whole = static_cast<float>(std::floor((length - 1.0) / 2.0));
    const float part = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance) / (6 * (variance - (whole + 1) * (whole + 1)));
    const float radius = whole + part;
    reach = static_cast<int>(radius) + 1;
    inner_ = static_cast<uint32_t>(static_cast<float>(1 << 24) / (radius * 2 + 1));
    outer_ = ((1 << 24) - (2 * reach - 1) * inner_) / 2;
  }

  // `line(offset)` is the line of `bytes` that lies so many pixels from the middle of the box.
  template <typename Line>
  void apply(Line line, size_t bytes, uint16_t* sums, uint8_t* out) const {
    vectorized([=, reach = reach, inner = inner_, outer = outer_] {
      const auto finish = [&](const auto* middle) {
        const uint8_t *first = line(-reach), *last = line(reach);
        for (size_t at = 0; at < bytes; ++at)
          out[at] = (middle[at] * inner + static_cast<uint16_t>(first[at] + last[at]) * outer + (1u << 23)) >> 24;
      };
      if (reach == 1) return finish(line(0));
      std::copy_n(line(0), bytes, sums);
      for (int offset = 1; offset < reach; ++offset) {
        const uint8_t *before = line(-offset), *after = line(offset);
        for (size_t at = 0; at < bytes; ++at) sums[at] += before[at] + after[at];
      }
      finish(sums);
    });
  }

  int reach;

 private:
  uint32_t inner_, outer_;
};

void blur_rows(const Canvas& canvas, const Box& box, uint16_t* sums) {
  const size_t bytes = size_t{3} * canvas.width, margin = size_t{3} * box.reach;
  std::vector<uint8_t> lines(2 * (bytes + 2 * margin));
  for (int y = 0; y < canvas.height; ++y) {
    uint8_t *in = lines.data() + margin, *spare = in + bytes + 2 * margin;
    std::memcpy(in, canvas.source + y * bytes, bytes);
    for (int pass = 1; pass <= kPasses; ++pass, std::swap(in, spare)) {
      for (size_t at = 0; at < margin; at += 3) {
        std::memcpy(in - 3 - at, in, 3);
        std::memcpy(in + bytes + at, in + bytes - 3, 3);
      }
      box.apply([in](int offset) { return in + 3 * offset; }, bytes, sums, pass < kPasses ? spare : canvas.target + y * bytes);
    }
  }
}

void blur_columns_once(const Canvas& canvas, const Box& box, uint16_t* sums) {
  const size_t bytes = size_t{3} * canvas.width;
  for (int y = 0; y < canvas.height; ++y) {
    const auto row = [=](int offset) { return canvas.source + std::clamp(y + offset, 0, canvas.height - 1) * bytes; };
    box.apply(row, bytes, sums, canvas.target + y * bytes);
  }
}

}  // namespace

void smooth(const Canvas& canvas) {
  std::memcpy(canvas.target, canvas.source, canvas.bytes());
  vectorized([canvas] {
    const ptrdiff_t stride = ptrdiff_t{3} * canvas.width;
    for (int y = 1; y + 1 < canvas.height; ++y) {
      const uint8_t* __restrict in = canvas.source + stride * y;
      uint8_t* __restrict out = canvas.target + stride * y;
      const auto column = [&](ptrdiff_t at) { return in[at - stride] + in[at] + in[at + stride]; };
      for (ptrdiff_t at = 3; at < stride - 3; ++at)
        out[at] = static_cast<uint16_t>(column(at - 3) + column(at) + column(at + 3) + 4 * in[at] + 6) / 13;
    }
  });
}

void gaussian_blur(const Canvas& canvas, float across, float down) {
  thread_local Scratch scratch;
  uint8_t *spare = scratch.reserve(canvas.bytes()), *other = canvas.target;
  std::vector<uint16_t> sums(size_t{3} * canvas.width);
  blur_rows({canvas.source, spare, canvas.width, canvas.height}, Box(across), sums.data());
  static_assert(kPasses % 2, "the last pass must write to the target");
  for (int pass = 0; pass < kPasses; ++pass, std::swap(spare, other))
    blur_columns_once({spare, other, canvas.width, canvas.height}, Box(down), sums.data());
}

}  // namespace feedline
