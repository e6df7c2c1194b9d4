// Preloaded into Python, it counts how often the GIL is let go: each time, CPython signals one condition variable.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdatomic.h>

static void* gil;
static int finding;
static atomic_long releases;

// The next signal is the GIL's, if this is called with the GIL held and no other thread runs.
void find_gil(void) { finding = 1; }

long gil_releases(void) { return releases; }

int pthread_cond_signal(void* condition) {
  static int (*real)(void*);
  if (!real) real = dlvsym(RTLD_NEXT, "pthread_cond_signal", "GLIBC_2.3.2");
  if (!real) real = dlsym(RTLD_NEXT, "pthread_cond_signal");
  if (finding) gil = condition, finding = 0;
  if (condition == gil) ++releases;
  return real(condition);
}
