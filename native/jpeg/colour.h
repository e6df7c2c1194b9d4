// From planes of samples to RGB pixels, a row at a time, with exactly libjpeg's rounding.
#pragma once

#include <cstdint>

namespace feedline {

// These may read and write as if `count` were rounded up to a multiple of this.
constexpr int kColourSpan = 32;

// Chroma is interpolated with weights of 3 to 1. `near` is the row of samples that an output row lies in, and `far`
// the one above or below that is next to it. Those that widen read one sample to either side, and write `2 * count`.
void widen_chroma(const uint8_t* near, int count, uint8_t* output);
void heighten_chroma(const uint8_t* near, const uint8_t* far, bool far_is_below, int count, uint8_t* output);
void enlarge_chroma(const uint8_t* near, const uint8_t* far, int count, uint8_t* output);
// Widens without interpolating.
void repeat_chroma(const uint8_t* near, int count, uint8_t* output);

void ycc_to_rgb(const uint8_t* luma, const uint8_t* blue, const uint8_t* red, int count, uint8_t* rgb);
void grey_to_rgb(const uint8_t* luma, int count, uint8_t* rgb);

}  // namespace feedline
