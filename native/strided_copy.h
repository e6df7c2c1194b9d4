// Copies between arrays of one shape and any strides. A source's stride of 0 repeats its value.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <vector>

namespace feedline {

class StridedCopy {
 public:
  struct Axis {
    ptrdiff_t length, target_stride, source_stride;  // the strides in bytes
  };

  StridedCopy(void* target, const void* source, size_t item_size, std::vector<Axis> axes)
      : target_(static_cast<uint8_t*>(target)), source_(static_cast<const uint8_t*>(source)), run_(item_size) {
    std::sort(axes.begin(), axes.end(),
              [](const Axis& a, const Axis& b) { return std::abs(a.target_stride) < std::abs(b.target_stride); });
    for (const Axis& axis : axes) {
      const ptrdiff_t run = static_cast<ptrdiff_t>(run_);
      if (axes_.empty() && axis.target_stride == run && axis.source_stride == run) {
        run_ *= axis.length;
      } else if (axis.length != 1) {
        axes_.push_back(axis);
      }
    }
    if (axes_.empty()) axes_.push_back({1, 0, 0});
  }

  void run() const { copy(axes_.size() - 1, target_, source_); }

 private:
  void copy(size_t depth, uint8_t* target, const uint8_t* source) const {
    const Axis axis = axes_[depth];
    const auto along = [&](auto act) {
      for (ptrdiff_t at = 0; at < axis.length; ++at) act(target + at * axis.target_stride, source + at * axis.source_stride);
    };
    if (depth) return along([&](uint8_t* to, const uint8_t* from) { copy(depth - 1, to, from); });
    if (run_ == 1) return along([](uint8_t* to, const uint8_t* from) { *to = *from; });
    if (run_ == 4) return along([](uint8_t* to, const uint8_t* from) { std::memcpy(to, from, 4); });
    along([&](uint8_t* to, const uint8_t* from) { std::memcpy(to, from, run_); });
  }

  uint8_t* target_;
  const uint8_t* source_;
  size_t run_;              // bytes that lie together in both
  std::vector<Axis> axes_;  // the innermost first
};

}  // namespace feedline
