// The two passes of a separable resize. Each rounds to 8 bits, as Pillow's do.
#pragma once

#include "cpu.h"
#include "image/filter_weights.h"
#include "image/image.h"

namespace feedline {

// Resizes every row of `input`; the result holds the columns from `x` on.
View resize_rows(const View& input, const FilterWeights& weights, int x, Scratch& memory);
// The same in two steps, for an input that comes in parts: room for the rows of `input`, and then some of them.
View room_for_rows(const Rect& input, int channels, const FilterWeights& weights, int x, Scratch& memory);
void resize_rows_into(const View& input, const FilterWeights& weights, const View& result, Scratch& memory);
// Resizes every column of `input`; the result holds the rows from `y` on.
View resize_columns(const View& input, const FilterWeights& weights, int y, Scratch& memory);

#ifdef FEEDLINE_X86
namespace avx2 {
// For at least 4 outputs. Reads up to 13 bytes past the last pixel of each input row, and writes 4 past that of each
// output row.
void resize_four_rgb_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights,
                          uint8_t* const output[4]);
// `bytes` is at least 32.
void blend_rows(const uint8_t* top, ptrdiff_t stride, const int32_t* split, int taps, uint8_t* output, ptrdiff_t bytes);
}  // namespace avx2
#elif defined(FEEDLINE_NEON)
namespace neon {
// Reads up to 13 bytes past the last pixel of each input row, and writes 1 past that of each output row.
void resize_four_rgb_rows(const uint8_t* const input[4], int input_x, const FilterWeights& weights,
                          uint8_t* const output[4]);
}  // namespace neon
#endif

}  // namespace feedline
