// How the 64 coefficients of a block lie in memory.
//
// The inverse DCT multiplies rows, and then columns, in the pairs (0, 4), (2, 6), (1, 3) and (5, 7). The entropy
// decoder puts each coefficient beside its partner, which costs it nothing and saves the transform a shuffle.
#pragma once

#include <array>
#include <cstdint>

namespace feedline {

struct alignas(32) Block {
  int16_t values[64];
};

constexpr std::array<int, 8> kPairedRank = {0, 4, 2, 5, 1, 6, 3, 7};

constexpr int place_in_block(int row, int column) {
  return kPairedRank[row] / 2 * 16 + kPairedRank[column] * 2 + kPairedRank[row] % 2;
}

}  // namespace feedline
