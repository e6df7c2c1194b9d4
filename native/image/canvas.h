// What the colour, blur and warp kernels read and write.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cpu.h"

namespace feedline {

// Tightly packed RGB. `source` and `target` do not overlap.
struct Canvas {
  const uint8_t* source;
  uint8_t* target;
  int width, height;

  size_t pixels() const { return static_cast<size_t>(width) * height; }
  size_t bytes() const { return 3 * pixels(); }
};

using Colour = std::array<uint8_t, 3>;

#ifdef FEEDLINE_X86
template <typename Loop>
FEEDLINE_AVX2 __attribute__((flatten)) void compiled_for_avx2(Loop loop) {
  loop();
}
#endif

// Runs a loop that the compiler can vectorize, as built for this processor.
template <typename Loop>
void vectorized(Loop loop) {
#ifdef FEEDLINE_X86
  if (use_avx2()) return compiled_for_avx2(loop);
#endif
  loop();
}

}  // namespace feedline
