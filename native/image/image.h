// Interleaved 8-bit pixels, and the memory that kernels write them to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

namespace feedline {

struct Size {
  int width = 0, height = 0;
  int64_t pixels() const { return int64_t{width} * height; }
  bool operator==(const Size& other) const { return width == other.width && height == other.height; }
};

struct Rect {
  int x = 0, y = 0, width = 0, height = 0;
  int right() const { return x + width; }
  int bottom() const { return y + height; }
};

// The part `rect` of an image. Coordinates are those of the whole image.
struct View {
  const uint8_t* data = nullptr;  // the pixel at (rect.x, rect.y)
  const uint8_t* end = nullptr;   // vector loads may run past a row, but never past this
  ptrdiff_t stride = 0;
  int channels = 0;
  Rect rect;

  const uint8_t* at(int x, int y) const {
    return data + (y - rect.y) * stride + ptrdiff_t{x - rect.x} * channels;
  }
  View part(const Rect& inner) const { return {at(inner.x, inner.y), end, stride, channels, inner}; }
};

// Takes an image in bands of whole rows, from the top. A band's memory is reused for the next.
using BandSink = std::function<void(const View&)>;

// Memory that grows and is reused, without being cleared.
class Scratch {
 public:
  uint8_t* reserve(size_t bytes) {
    if (bytes + kSlack > capacity_) {
      memory_.reset();
      capacity_ = 0;
      memory_.reset(new uint8_t[bytes + kSlack]);
      capacity_ = bytes + kSlack;
    }
    return memory_.get();
  }

  // Makes room for `rect`, to be written through data() with the view's stride.
  View image(const Rect& rect, int channels) {
    const ptrdiff_t stride = ptrdiff_t{rect.width} * channels;
    reserve(static_cast<size_t>(stride) * rect.height);
    return {data(), data() + stride * rect.height + kSlack, stride, channels, rect};
  }

  uint8_t* data() { return memory_.get(); }

 private:
  static constexpr size_t kSlack = 32;
  std::unique_ptr<uint8_t[]> memory_;
  size_t capacity_ = 0;
};

}  // namespace feedline
