#include "image/colour.h"

#include <algorithm>

#ifdef FEEDLINE_X86
#include <immintrin.h>
#endif

namespace feedline {
namespace {

inline uint8_t blend(int base, int value, float factor) {
  const float mixed = static_cast<float>(base) + factor * static_cast<float>(value - base);
  return static_cast<uint8_t>(std::clamp(static_cast<int>(mixed), 0, 255));
}

#ifdef FEEDLINE_X86
// Returns the count of bytes that it has done. Green's weight does not fit 16 bits, so it is added in halves.
FEEDLINE_AVX2 size_t grey_avx2(const uint8_t* in, uint8_t* out, size_t bytes) {
  const __m256i red_green = _mm256_broadcastsi128_si256(_mm_setr_epi8(0, -1, 1, -1, 3, -1, 4, -1, 6, -1, 7, -1, 9, -1, 10, -1));
  const __m256i green_blue = _mm256_add_epi16(red_green, _mm256_set1_epi16(1));
  const __m256i thrice = _mm256_broadcastsi128_si256(_mm_setr_epi8(2, 2, 2, 6, 6, 6, 10, 10, 10, 14, 14, 14, 0, 0, 0, 0));
  size_t at = 0;
  for (; at + 28 <= bytes; at += 24) {
    const __m256i pixels = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(in + at + 12), reinterpret_cast<const __m128i*>(in + at));
    const __m256i first = _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, red_green), _mm256_set1_epi32(19235 << 16 | 19595));
    const __m256i second = _mm256_madd_epi16(_mm256_shuffle_epi8(pixels, green_blue), _mm256_set1_epi32(7471 << 16 | 19235));
    const __m256i sums = _mm256_add_epi32(_mm256_add_epi32(first, second), _mm256_set1_epi32(0x8000));
    const __m256i greys = _mm256_shuffle_epi8(sums, thrice);
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at), _mm256_castsi256_si128(greys));
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + at + 12), _mm256_extracti128_si256(greys, 1));
  }
  return at;
}
#endif

}  // namespace

void blend_with_image(const Canvas& canvas, const uint8_t* base, float factor) {
  vectorized([=, in = canvas.source, out = canvas.target, bytes = canvas.bytes()] {
    for (size_t at = 0; at < bytes; ++at) out[at] = blend(base[at], in[at], factor);
  });
}

void blend_with_level(const Canvas& canvas, int base, float factor) {
  vectorized([=, in = canvas.source, out = canvas.target, bytes = canvas.bytes()] {
    for (size_t at = 0; at < bytes; ++at) out[at] = blend(base, in[at], factor);
  });
}

void look_up(const Canvas& canvas, const Levels& red, const Levels& green, const Levels& blue) {
  const uint8_t* __restrict in = canvas.source;
  uint8_t* __restrict out = canvas.target;
  for (size_t at = 0, end = canvas.bytes(); at < end; at += 3) {
    out[at] = red[in[at]];
    out[at + 1] = green[in[at + 1]];
    out[at + 2] = blue[in[at + 2]];
  }
}

void to_grey(const Canvas& canvas) {
  const uint8_t* in = canvas.source;
  uint8_t* out = canvas.target;
  size_t at = 0;
#ifdef FEEDLINE_X86
  if (use_avx2()) at = grey_avx2(in, out, canvas.bytes());
#endif
  for (const size_t end = canvas.bytes(); at < end; at += 3)
    out[at] = out[at + 1] = out[at + 2] = (in[at] * 19595 + in[at + 1] * 38470 + in[at + 2] * 7471 + 0x8000) >> 16;
}

int mean_grey(const Canvas& canvas) {
  constexpr size_t kSpan = 1024;
  uint8_t greys[3 * kSpan];
  uint64_t sum = 0;
  for (size_t start = 0; start < canvas.pixels(); start += kSpan) {
    const int count = static_cast<int>(std::min(kSpan, canvas.pixels() - start));
    to_grey({canvas.source + 3 * start, greys, count, 1});
    vectorized([&] {
      uint32_t part = 0;
      for (int at = 0; at < 3 * count; ++at) part += greys[at];
      sum += part / 3;
    });
  }
  return static_cast<int>(static_cast<double>(sum) / static_cast<double>(canvas.pixels()) + 0.5);
}

std::array<Counts, 3> count_levels(const Canvas& canvas) {
  std::array<Counts, 3> counts{};
  for (const uint8_t *in = canvas.source, *end = in + canvas.bytes(); in < end; in += 3)
    for (int channel = 0; channel < 3; ++channel) ++counts[channel][in[channel]];
  return counts;
}

}  // namespace feedline
