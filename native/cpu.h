// SIMD is chosen at run time, so one build runs on every processor of its architecture.
#pragma once

#if defined(__x86_64__) && defined(__GNUC__)
#define FEEDLINE_X86 1
#define FEEDLINE_AVX2 __attribute__((target("avx2,bmi2")))
#elif defined(__aarch64__) && defined(__AARCH64EL__)
#define FEEDLINE_NEON 1
#endif
// Such a function is compiled for the instruction set of its caller.
#define FEEDLINE_INLINE inline __attribute__((always_inline))

namespace feedline {

bool use_avx2();
bool use_neon();
// Turning SIMD off selects the portable kernels, which give the same bytes.
void allow_simd(bool allowed);

}  // namespace feedline
