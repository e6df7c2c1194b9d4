// Pillow interpolates in double and truncates, so the order of every sum here is its order.
#include "image/warp.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#ifdef FEEDLINE_X86
#include <immintrin.h>
#endif

namespace feedline {
namespace {

constexpr int kMargin = 2;

// The source with its edge pixels repeated, so that no tap needs a check.
View with_margin(const Canvas& canvas, Scratch& memory) {
  const View padded = memory.image({-kMargin, -kMargin, canvas.width + 2 * kMargin, canvas.height + 2 * kMargin}, 3);
  const size_t bytes = size_t{3} * canvas.width;
  for (int y = 0; y < padded.rect.height; ++y) {
    const uint8_t* in = canvas.source + std::clamp(y - kMargin, 0, canvas.height - 1) * bytes;
    uint8_t* out = memory.data() + y * padded.stride + 3 * kMargin;
    std::memcpy(out, in, bytes);
    for (int step = 0; step < kMargin; ++step) {
      std::memcpy(out - 3 - 3 * step, in, 3);
      std::memcpy(out + bytes + 3 * step, in + bytes - 3, 3);
    }
  }
  return padded;
}

// For each pixel of a target row: the source pixel above and left of its point, and how far the point is past it.
struct Points {
  explicit Points(int count) : left(count), top(count), dx(count), dy(count) {}

  // Returns the columns whose points are inside the source. They are one run, since rounding keeps order.
  std::pair<int, int> locate(const Canvas& canvas, const Warp& warp, int row) {
    const double a = warp.inverse[0], b = warp.inverse[1] * (row + 0.5), c = warp.inverse[2];
    const double d = warp.inverse[3], e = warp.inverse[4] * (row + 0.5), f = warp.inverse[5];
    const auto inside = [&](int column) {
      const double x = a * (column + 0.5) + b + c, y = d * (column + 0.5) + e + f;
      return x >= 0 && x < canvas.width && y >= 0 && y < canvas.height;
    };
    int begin = 0, end = warp.output.width;
    while (begin < end && !inside(begin)) ++begin;
    while (begin < end && !inside(end - 1)) --end;
    const auto along = [=](double step, double shift, double offset, int* whole, double* part) {
      vectorized([=] {
        for (int column = begin; column < end; ++column) {
          const double place = step * (column + 0.5) + shift + offset - 0.5;
          const int truncated = static_cast<int>(place);
          whole[column] = truncated, part[column] = place - truncated;
        }
      });
      // Truncating rounds a negative place up, and those are all at one end.
      for (int at = begin; at < end && part[at] < 0; ++at) whole[at] = -1, part[at] += 1;
      for (int at = end - 1; at >= begin && part[at] < 0; --at) whole[at] = -1, part[at] += 1;
    };
    along(a, b, c, left.data(), dx.data());
    along(d, e, f, top.data(), dy.data());
    return {begin, end};
  }

  std::vector<int> left, top;
  std::vector<double> dx, dy;
};

template <bool kCubic>
struct Portable {
  // The value at `share` of the way from tap 0 to tap 1.
  template <typename Tap>
  static double between(Tap tap, double share) {
    const double v2 = tap(0), v3 = tap(1);
    if (!kCubic) return v2 + (v3 - v2) * share;
    const double v1 = tap(-1), v4 = tap(2);
    return v2 + share * (v3 - v1 + share * (2 * (v1 - v2) + v3 - v4 + share * (v2 - v1 - v3 + v4)));
  }

  static void run(const View& source, const Points& points, int begin, int end, uint8_t* out) {
    for (int at = begin; at < end; ++at) {
      for (int channel = 0; channel < 3; ++channel) {
        const uint8_t* corner = source.at(points.left[at], points.top[at]) + channel;
        const auto row = [&](int y) { return between([&](int x) { return corner[y * source.stride + 3 * x]; }, points.dx[at]); };
        out[3 * at + channel] = static_cast<uint8_t>(std::clamp(between(row, points.dy[at]), 0.0, 255.0));
      }
    }
  }
};

#ifdef FEEDLINE_X86
// The channels of one pixel side by side. Shears and shifts land on whole rows or columns, and need only one axis.
template <bool kCubic>
struct Avx2 {
  FEEDLINE_AVX2 static __m128i load(const uint8_t* pixel) { return _mm_cvtepu8_epi32(_mm_loadu_si32(pixel)); }

  FEEDLINE_AVX2 static __m256d along(const uint8_t* pixel, ptrdiff_t step, __m256d share) {
    const __m128i v2 = load(pixel), v3 = load(pixel + step);
    if (!kCubic) return _mm256_cvtepi32_pd(v2) + _mm256_cvtepi32_pd(_mm_sub_epi32(v3, v2)) * share;
    const __m128i v1 = load(pixel - step), v4 = load(pixel + 2 * step);
    const __m128i drop = _mm_sub_epi32(v1, v2), cube = _mm_sub_epi32(_mm_sub_epi32(v4, v3), drop);
    const __m256d square = _mm256_cvtepi32_pd(_mm_sub_epi32(drop, cube)) + share * _mm256_cvtepi32_pd(cube);
    return _mm256_cvtepi32_pd(v2) + share * (_mm256_cvtepi32_pd(_mm_sub_epi32(v3, v1)) + share * square);
  }

  FEEDLINE_AVX2 static __m256d both_axes(const uint8_t* pixel, ptrdiff_t stride, __m256d dx, __m256d dy) {
    const __m256d v2 = along(pixel, 3, dx), v3 = along(pixel + stride, 3, dx);
    if (!kCubic) return v2 + (v3 - v2) * dy;
    const __m256d v1 = along(pixel - stride, 3, dx), v4 = along(pixel + 2 * stride, 3, dx);
    return v2 + dy * (v3 - v1 + dy * (2 * (v1 - v2) + v3 - v4 + dy * (v2 - v1 - v3 + v4)));
  }

  // Writes one byte past the last pixel.
  FEEDLINE_AVX2 __attribute__((flatten)) static void run(const View& source, const Points& points, int begin, int end,
                                                         uint8_t* out) {
    const uint8_t* origin = source.at(0, 0);
    const ptrdiff_t stride = source.stride;
    const int *left = points.left.data(), *top = points.top.data();
    const double *dx = points.dx.data(), *dy = points.dy.data();
    for (int at = begin; at < end; ++at) {
      const uint8_t* pixel = origin + top[at] * stride + 3 * left[at];
      const __m256d across = _mm256_set1_pd(dx[at]), down = _mm256_set1_pd(dy[at]);
      const __m256d value = dy[at] == 0   ? along(pixel, 3, across)
                            : dx[at] == 0 ? along(pixel, stride, down)
                                          : both_axes(pixel, stride, across, down);
      const __m128i levels = _mm256_cvttpd_epi32(value), words = _mm_packs_epi32(levels, levels);
      _mm_storeu_si32(out + 3 * at, _mm_packus_epi16(words, words));
    }
  }
};
#else
template <bool kCubic>
using Avx2 = Portable<kCubic>;
#endif

template <bool kCubic>
void interpolate(const Canvas& canvas, const Warp& warp) {
  thread_local Scratch memory;
  const View source = with_margin(canvas, memory);
  const int width = warp.output.width;
  const auto run = use_avx2() ? Avx2<kCubic>::run : Portable<kCubic>::run;
  Points points(width);
  std::vector<uint8_t> line(size_t{3} * width + 1), blank(line.size());
  for (int column = 0; column < width; ++column) std::memcpy(&blank[3 * column], warp.fill.data(), 3);
  for (int row = 0; row < warp.output.height; ++row) {
    const auto [begin, end] = points.locate(canvas, warp, row);
    run(source, points, begin, end, line.data());
    uint8_t* out = canvas.target + size_t{3} * width * row;
    std::memcpy(out, blank.data(), size_t{3} * width);
    std::memcpy(out + 3 * begin, line.data() + 3 * begin, size_t{3} * (end - begin));
  }
}

// Without rotation or shear, Pillow adds its steps up in double rather than in fixed point.
void scale_nearest(const Canvas& canvas, const Warp& warp) {
  const auto places = [](double step, double offset, int count, int length) {
    std::vector<int> found(count);
    double place = offset + step * 0.5;
    for (int at = 0; at < count; ++at, place += step) found[at] = place >= 0 && place < length ? static_cast<int>(place) : -1;
    return found;
  };
  const std::vector<int> columns = places(warp.inverse[0], warp.inverse[2], warp.output.width, canvas.width);
  uint8_t* out = canvas.target;
  for (const ptrdiff_t y : places(warp.inverse[4], warp.inverse[5], warp.output.height, canvas.height)) {
    for (const int x : columns) {
      std::memcpy(out, x < 0 || y < 0 ? warp.fill.data() : canvas.source + 3 * (y * canvas.width + x), 3);
      out += 3;
    }
  }
}

}  // namespace

void warp_nearest(const Canvas& canvas, const Warp& warp) {
  const auto fixed = [](double value) { return static_cast<int64_t>(std::floor(value * 65536.0 + 0.5)); };
  const auto [a, b, c, d, e, f] = warp.inverse;
  if (b == 0 && d == 0) return scale_nearest(canvas, warp);
  const int64_t x_step = fixed(a), y_step = fixed(d);
  const uint64_t width = canvas.width, height = canvas.height;
  const Size output = warp.output;
  const uint8_t* source = canvas.source;
  uint8_t* out = canvas.target;
  for (int64_t row = 0; row < output.height; ++row) {
    int64_t x = fixed(c + a * 0.5 + b * 0.5) + row * fixed(b), y = fixed(f + d * 0.5 + e * 0.5) + row * fixed(e);
    for (int column = 0; column < output.width; ++column, x += x_step, y += y_step, out += 3) {
      const uint64_t across = x >> 16, down = y >> 16;
      std::memcpy(out, across < width && down < height ? source + 3 * (down * width + across) : warp.fill.data(), 3);
    }
  }
}

void warp_bilinear(const Canvas& canvas, const Warp& warp) { interpolate<false>(canvas, warp); }
void warp_bicubic(const Canvas& canvas, const Warp& warp) { interpolate<true>(canvas, warp); }

}  // namespace feedline
