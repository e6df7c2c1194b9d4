// Resamples a signal by a bank of filters, one for each phase of the output between two input samples.
#pragma once

#include <cstddef>

namespace feedline {

// The order of the additions is fixed by this, and not by the machine. audio/resampling.py repeats it.
constexpr size_t kPolyphaseLanes = 8;

// Output i is row (i * down) % up of `bank`, times the `taps` samples from (i * down) / up on.
// `taps` is a multiple of kPolyphaseLanes.
void polyphase(const float* signal, const float* bank, size_t up, size_t down, size_t taps, float* out, size_t count);

}  // namespace feedline
