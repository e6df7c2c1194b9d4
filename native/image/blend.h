// The weighted mean of two images, in one pass. Each step is rounded to float, as NumPy's would be.
#pragma once

#include <cstddef>
#include <cstdint>

namespace feedline {

inline void blend(const float* own, const float* other, float weight, float* __restrict out, size_t count) {
  const float rest = 1.0f - weight;
  for (size_t at = 0; at < count; ++at) out[at] = own[at] * weight + other[at] * rest;
}

inline void blend(const uint8_t* own, const uint8_t* other, float weight, uint8_t* __restrict out, size_t count) {
  // A float of this size has no fraction, so adding it rounds to even.
  constexpr float kWhole = 1 << 23;
  const float rest = 1.0f - weight;
  for (size_t at = 0; at < count; ++at)
    out[at] = static_cast<uint8_t>(static_cast<int>(own[at] * weight + other[at] * rest + kWhole));
}

}  // namespace feedline
