#include <algorithm>
#include <cmath>
#include <cstring>

#include "cpu.h"
#include "image/edits.h"

#ifdef FEEDLINE_X86
#include <immintrin.h>
#endif

namespace feedline {
namespace {

// The four pixels around a point, and its place between them.
struct Cell {
  const uint8_t *upper_left, *upper_right, *lower_left, *lower_right;
  double dx, dy;
};

inline bool locate(const Canvas& canvas, const std::array<double, 6>& inverse, int column, int row, Cell& cell) {
  const auto [a, b, c, d, e, f] = inverse;
  double x = a * (column + 0.5) + b * (row + 0.5) + c, y = d * (column + 0.5) + e * (row + 0.5) + f;
  if (!(x >= 0 && x < canvas.width && y >= 0 && y < canvas.height)) return false;
  x -= 0.5, y -= 0.5;
  const int left = static_cast<int>(x) - (x < 0), top = static_cast<int>(y) - (y < 0);
  const uint8_t* upper = canvas.source + size_t{3} * canvas.width * std::max(top, 0);
  const uint8_t* lower = canvas.source + size_t{3} * canvas.width * std::min(top + 1, canvas.height - 1);
  const int first = 3 * std::max(left, 0), second = 3 * std::min(left + 1, canvas.width - 1);
  cell = {upper + first, upper + second, lower + first, lower + second, x - left, y - top};
  return true;
}

inline void interpolate(const Cell& cell, uint8_t* out) {
  for (int at = 0; at < 3; ++at) {
    const double above = cell.upper_left[at] + (cell.upper_right[at] - cell.upper_left[at]) * cell.dx;
    const double below = cell.lower_left[at] + (cell.lower_right[at] - cell.lower_left[at]) * cell.dx;
    out[at] = static_cast<uint8_t>(above + (below - above) * cell.dy);
  }
}

#ifdef FEEDLINE_X86
FEEDLINE_AVX2 inline __m256d load_four(const uint8_t* pixel) {
  int bytes;
  std::memcpy(&bytes, pixel, 4);
  return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128(bytes)));
}

FEEDLINE_AVX2 inline __m256d between(__m256d from, __m256d to, double share) {
  return _mm256_add_pd(from, _mm256_mul_pd(_mm256_sub_pd(to, from), _mm256_set1_pd(share)));
}

FEEDLINE_AVX2 void bilinear_avx2(const Canvas canvas, const std::array<double, 6> inverse, Colour fill) {
  const uint8_t* last = canvas.source + canvas.bytes() - 3;
  uint8_t* out = canvas.target;
  for (int row = 0; row < canvas.height; ++row) {
    for (int column = 0; column < canvas.width; ++column, out += 3) {
      Cell cell;
      if (!locate(canvas, inverse, column, row, cell)) {
        std::memcpy(out, fill.data(), 3);
      } else if (cell.lower_right == last) {
        interpolate(cell, out);  // a fourth byte would lie outside the image
      } else {
        const __m256d above = between(load_four(cell.upper_left), load_four(cell.upper_right), cell.dx);
        const __m256d below = between(load_four(cell.lower_left), load_four(cell.lower_right), cell.dx);
        const __m128i levels = _mm256_cvttpd_epi32(between(above, below, cell.dy));
        const int bytes = _mm_cvtsi128_si32(_mm_shuffle_epi8(levels, _mm_set1_epi32(0x0C080400)));
        std::memcpy(out, &bytes, 3);
      }
    }
  }
}
#endif

}  // namespace

void warp_nearest(const Canvas& canvas, const std::array<double, 6>& inverse, Colour fill) {
  const auto fixed = [](double value) { return static_cast<int64_t>(std::floor(value * 65536.0 + 0.5)); };
  const auto [a, b, c, d, e, f] = inverse;
  const int64_t x_step = fixed(a), y_step = fixed(d);
  const uint64_t width = canvas.width, height = canvas.height;
  const uint8_t* source = canvas.source;
  uint8_t* out = canvas.target;
  for (int64_t row = 0; row < canvas.height; ++row) {
    int64_t x = fixed(c + a * 0.5 + b * 0.5) + row * fixed(b), y = fixed(f + d * 0.5 + e * 0.5) + row * fixed(e);
    for (uint64_t column = 0; column < width; ++column, x += x_step, y += y_step, out += 3) {
      const uint64_t across = x >> 16, down = y >> 16;
      std::memcpy(out, across < width && down < height ? source + 3 * (down * width + across) : fill.data(), 3);
    }
  }
}

void warp_bilinear(const Canvas& canvas, const std::array<double, 6>& inverse, Colour fill) {
#ifdef FEEDLINE_X86
  if (use_avx2()) return bilinear_avx2(canvas, inverse, fill);
#endif
  uint8_t* out = canvas.target;
  for (int row = 0; row < canvas.height; ++row) {
    for (int column = 0; column < canvas.width; ++column, out += 3) {
      Cell cell;
      if (locate(canvas, inverse, column, row, cell)) {
        interpolate(cell, out);
      } else {
        std::memcpy(out, fill.data(), 3);
      }
    }
  }
}

}  // namespace feedline
