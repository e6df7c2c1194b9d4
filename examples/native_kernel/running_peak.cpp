// Each output is the largest input so far, fading by `decay` at each step. NumPy has no call for such a recurrence.
#include <algorithm>
#include <cstdint>

extern "C" void running_peak(const float* input, float* output, int64_t rows, int64_t length, float decay) {
  for (int64_t row = 0; row < rows; ++row) {
    float peak = 0;
    for (int64_t at = row * length; at < (row + 1) * length; ++at) output[at] = peak = std::max(input[at], peak * decay);
  }
}
