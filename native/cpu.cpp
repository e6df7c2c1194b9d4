#include "cpu.h"

#include <atomic>

namespace feedline {
namespace {
std::atomic<bool> simd_allowed{true};
}

bool use_avx2() {
#ifdef FEEDLINE_X86
  return simd_allowed.load(std::memory_order_relaxed) && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

bool use_neon() {
#ifdef FEEDLINE_NEON
  return simd_allowed.load(std::memory_order_relaxed);
#else
  return false;
#endif
}

void allow_simd(bool allowed) { simd_allowed = allowed; }

}  // namespace feedline
