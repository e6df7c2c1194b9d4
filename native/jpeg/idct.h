// The inverse DCT, to 8, 4, 2 or 1 samples a side, with exactly the results of libjpeg's accurate integer method.
#pragma once

#include <cstddef>

#include "cpu.h"
#include "jpeg/block.h"

namespace feedline {

// Turns `count` blocks into samples side by side, and leaves the blocks zero. If `count` is odd, one more block and
// the room for its samples may be touched.
//
// False for coefficients far beyond any that a picture has. libjpeg's own variants disagree about those.
bool inverse_dct(int side, Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride);

// One pass, along columns or rows, as a matrix in 13-bit fixed point. Sample i is `even[i] + odd[i]` applied to the
// coefficients, and the sample that mirrors it is their difference. Each pass is rounded once.
template <int kSide>
struct DctBasis {
  int even[kSide / 2][4];  // for the coefficients 0, 4, 2 and 6
  int odd[kSide / 2][4];   // for 1, 3, 5 and 7
  int first_shift, second_shift;
};

template <int kSide>
inline constexpr DctBasis<kSide> kBasis{};
template <>
inline constexpr DctBasis<8> kBasis<8>{
    {{8192, 8192, 10703, 4433}, {8192, -8192, 4433, -10704}, {8192, -8192, -4433, 10704}, {8192, 8192, -10703, -4433}},
    {{11363, 9633, 6437, 2260}, {9633, -2259, -11362, -6436}, {6437, -11362, 2261, 9633}, {2260, -6436, 9633, -11363}},
    11, 18};
template <>
inline constexpr DctBasis<4> kBasis<4>{
    {{16384, 0, 15137, -6270}, {16384, 0, -15137, 6270}}, {{20995, 7373, -4926, -4176}, {8697, -17799, 11893, -1730}}, 12, 19};
template <>
inline constexpr DctBasis<2> kBasis<2>{{{32768, 0, 0, 0}}, {{29692, -10426, 6967, -5906}}, 13, 20};

// Values between the passes lie within plus or minus this. A picture's reach about a quarter of it.
constexpr int kLargestHalfway = 1 << 14;

#ifdef FEEDLINE_X86
namespace avx2 {
// For sides of 2, 4 and 8.
bool inverse_dct(int side, Block* blocks, int count, const Block& quantization, uint8_t* samples, ptrdiff_t stride);
}  // namespace avx2
#endif

}  // namespace feedline
