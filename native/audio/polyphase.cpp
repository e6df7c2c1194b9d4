#include "audio/polyphase.h"

#include <cstring>

namespace feedline {
namespace {

constexpr size_t kHalf = kPolyphaseLanes / 2;

#if defined(__GNUC__)
using Half = float __attribute__((vector_size(kHalf * sizeof(float))));

Half multiply_add(Half sum, Half a, Half b) { return sum + a * b; }
#else
struct Half {
  float lanes[kHalf];
  float operator[](size_t lane) const { return lanes[lane]; }
};

Half multiply_add(Half sum, Half a, Half b) {
  for (size_t lane = 0; lane < kHalf; ++lane) sum.lanes[lane] += a[lane] * b[lane];
  return sum;
}
#endif

Half load(const float* values) {
  Half half;
  std::memcpy(&half, values, sizeof half);
  return half;
}

}  // namespace

void polyphase(const float* signal, const float* bank, size_t up, size_t down, size_t taps, float* out, size_t count) {
  const size_t whole = down / up, part = down % up;
  size_t start = 0, phase = 0;
  for (size_t i = 0; i < count; ++i) {
    const float *samples = signal + start, *weights = bank + phase * taps;
    Half low{}, high{};
    for (size_t tap = 0; tap < taps; tap += kPolyphaseLanes) {
      low = multiply_add(low, load(samples + tap), load(weights + tap));
      high = multiply_add(high, load(samples + tap + kHalf), load(weights + tap + kHalf));
    }
    out[i] = ((low[0] + high[0]) + (low[2] + high[2])) + ((low[1] + high[1]) + (low[3] + high[3]));
    phase += part;
    const bool carry = phase >= up;
    start += whole + carry;
    phase -= carry ? up : 0;
  }
}

}  // namespace feedline
