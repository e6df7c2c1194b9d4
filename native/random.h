// The keyed generator. feedline/core/rng.py is its twin, and tests hold the two equal.
#pragma once

#include <cstdint>

namespace feedline {

constexpr uint64_t kGolden = 0x9E3779B97F4A7C15ull;

inline uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ull;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBull;
  return x ^ (x >> 31);
}

inline uint64_t combine(uint64_t a, uint64_t b) { return mix(mix(a + kGolden) ^ b); }

class Rng {
 public:
  explicit Rng(uint64_t key) : counter_(key) {}
  double random() { return static_cast<double>(mix(counter_ += kGolden) >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * random(); }
  int64_t below(int64_t count) { return static_cast<int64_t>(random() * static_cast<double>(count)); }

 private:
  uint64_t counter_;
};

}  // namespace feedline
