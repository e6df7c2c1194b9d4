// A keyed bijection on [0, size) that needs no table. feedline/core/permutation.py explains it.
#pragma once

#include <algorithm>
#include <cmath>

#include "random.h"

namespace feedline {

class Permutation {
 public:
  explicit Permutation(uint64_t size) : size_(size), rounds_(size < 4096 ? 8 : 3) {
    rows_ = std::max<uint64_t>(4, (static_cast<uint64_t>(std::sqrt(static_cast<double>(size))) + 2) & ~1ull);
    columns_ = std::max<uint64_t>(4, (size + rows_ - 1) / rows_);
  }

  uint64_t size() const { return size_; }

  uint64_t operator()(uint64_t index, uint64_t key) const {
    uint64_t row = index / columns_, column = index % columns_;
    do {
      uint64_t round_key = key;
      for (int round = 0; round < rounds_; ++round) {
        row = rotate(row, mix((round_key += kGolden) ^ column), rows_);
        column = rotate(column, mix((round_key += kGolden) ^ row), columns_);
      }
      index = row * columns_ + column;
    } while (index >= size_);
    return index;
  }

 private:
  static uint64_t rotate(uint64_t value, uint64_t hash, uint64_t modulus) {
    value += ((hash >> 32) * modulus) >> 32;
    return std::min(value, value - modulus);
  }

  uint64_t size_, rows_, columns_;
  int rounds_;
};

}  // namespace feedline
