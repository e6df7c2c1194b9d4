#include "jpeg/colour.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "cpu.h"

#ifdef FEEDLINE_X86
#include <immintrin.h>
#endif

namespace feedline {
namespace {

// JFIF's factors, in 16-bit fixed point.
constexpr int kRedInRed = 91881, kBlueInGreen = -22554, kRedInGreen = -46802, kBlueInBlue = 116130;
constexpr int kOne = 1 << 16;

#ifdef FEEDLINE_X86
template <typename Loop>
FEEDLINE_AVX2 void with_avx2(Loop loop) {
  loop();
}
#endif

// Lets the compiler vectorize `step` for each instruction set. Whole spans leave it no remainder to handle.
template <typename Step>
void for_each_sample(int count, Step step) {
  const auto loop = [=]() __attribute__((always_inline)) {
    const ptrdiff_t end = (count + kColourSpan - 1) / kColourSpan * ptrdiff_t{kColourSpan};
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (ptrdiff_t i = 0; i < end; ++i) step(i);
  };
#ifdef FEEDLINE_X86
  if (use_avx2()) return with_avx2(loop);
#endif
  loop();
}

#ifdef FEEDLINE_X86
// For each 16 bytes of 16 pixels and each channel, which of that channel's samples go where.
constexpr auto kInterleave = [] {
  std::array<std::array<std::array<int8_t, 32>, 3>, 3> orders{};
  for (int part = 0; part < 3; ++part)
    for (int channel = 0; channel < 3; ++channel)
      for (int i = 0; i < 32; ++i) {
        const int byte = part * 16 + i % 16;
        orders[part][channel][i] = static_cast<int8_t>(byte % 3 == channel ? byte / 3 : -1);
      }
  return orders;
}();

FEEDLINE_AVX2 FEEDLINE_INLINE __m256i load(const void* bytes) { return _mm256_loadu_si256(static_cast<const __m256i*>(bytes)); }

struct Colours {
  __m256i red, green, blue;
};

// Each factor is split into a whole number and a part that fits 16 bits. Dropping the last bit of red's changes none
// of its 256 products.
FEEDLINE_AVX2 FEEDLINE_INLINE Colours convert(__m256i luma, __m256i blue, __m256i red) {
  blue = _mm256_sub_epi16(blue, _mm256_set1_epi16(128)), red = _mm256_sub_epi16(red, _mm256_set1_epi16(128));
  const __m256i in_green = _mm256_set1_epi32((kRedInGreen + kOne) << 16 | (kBlueInGreen & 0xFFFF));
  const __m256i half = _mm256_set1_epi32(kOne / 2);
  const __m256i low = _mm256_add_epi32(_mm256_madd_epi16(_mm256_unpacklo_epi16(blue, red), in_green), half);
  const __m256i high = _mm256_add_epi32(_mm256_madd_epi16(_mm256_unpackhi_epi16(blue, red), in_green), half);
  const __m256i green_part = _mm256_packs_epi32(_mm256_srai_epi32(low, 16), _mm256_srai_epi32(high, 16));
  const __m256i red_part = _mm256_mulhrs_epi16(red, _mm256_set1_epi16((kRedInRed - kOne) / 2));
  const __m256i blue_part = _mm256_mulhrs_epi16(blue, _mm256_set1_epi16((kBlueInBlue - 2 * kOne) / 2));
  return {_mm256_add_epi16(_mm256_add_epi16(luma, red), red_part), _mm256_add_epi16(_mm256_sub_epi16(luma, red), green_part),
          _mm256_add_epi16(_mm256_add_epi16(luma, blue), _mm256_add_epi16(blue, blue_part))};
}

FEEDLINE_AVX2 void ycc_to_rgb_avx2(const uint8_t* luma, const uint8_t* blue, const uint8_t* red, int count, uint8_t* rgb) {
  const __m256i zero = _mm256_setzero_si256();
  for (int x = 0; x < count; x += 32, rgb += 96) {
    const __m256i y = load(luma + x), cb = load(blue + x), cr = load(red + x);
    const Colours low = convert(_mm256_unpacklo_epi8(y, zero), _mm256_unpacklo_epi8(cb, zero), _mm256_unpacklo_epi8(cr, zero));
    const Colours high = convert(_mm256_unpackhi_epi8(y, zero), _mm256_unpackhi_epi8(cb, zero), _mm256_unpackhi_epi8(cr, zero));
    const __m256i channels[3] = {_mm256_packus_epi16(low.red, high.red), _mm256_packus_epi16(low.green, high.green),
                                 _mm256_packus_epi16(low.blue, high.blue)};
    __m256i parts[3];
    for (int part = 0; part < 3; ++part) {
      parts[part] = zero;
      for (int c = 0; c < 3; ++c)
        parts[part] = _mm256_or_si256(parts[part], _mm256_shuffle_epi8(channels[c], load(&kInterleave[part][c])));
    }
    auto* target = reinterpret_cast<__m256i*>(rgb);
    _mm256_storeu_si256(target, _mm256_permute2x128_si256(parts[0], parts[1], 0x20));
    _mm256_storeu_si256(target + 1, _mm256_blend_epi32(parts[2], parts[0], 0xF0));
    _mm256_storeu_si256(target + 2, _mm256_permute2x128_si256(parts[1], parts[2], 0x31));
  }
}

// For each two neighbouring samples, the output between them that is nearer to the first, or to the second.
FEEDLINE_AVX2 FEEDLINE_INLINE __m256i between(const uint8_t* near, const uint8_t* far, bool nearer_first) {
  const __m256i from_near = _mm256_maddubs_epi16(load(near), _mm256_set1_epi16(nearer_first ? 0x0309 : 0x0903));
  const __m256i from_far = _mm256_maddubs_epi16(load(far), _mm256_set1_epi16(nearer_first ? 0x0103 : 0x0301));
  return _mm256_srli_epi16(_mm256_add_epi16(_mm256_add_epi16(from_near, from_far), _mm256_set1_epi16(nearer_first ? 7 : 8)), 4);
}

FEEDLINE_AVX2 void enlarge_chroma_avx2(const uint8_t* near, const uint8_t* far, int count, uint8_t* output) {
  for (int i = 0; i < count; i += 32) {
    // The two outputs of each even sample, and of each odd one.
    const __m256i even = _mm256_or_si256(between(near + i - 1, far + i - 1, false), _mm256_slli_epi16(between(near + i, far + i, true), 8));
    const __m256i odd = _mm256_or_si256(between(near + i, far + i, false), _mm256_slli_epi16(between(near + i + 1, far + i + 1, true), 8));
    auto* target = reinterpret_cast<__m128i*>(output + 2 * i);
    _mm256_storeu2_m128i(target + 2, target, _mm256_unpacklo_epi16(even, odd));
    _mm256_storeu2_m128i(target + 3, target + 1, _mm256_unpackhi_epi16(even, odd));
  }
}
#endif

}  // namespace

void widen_chroma(const uint8_t* near, int count, uint8_t* output) {
  for_each_sample(count, [=](ptrdiff_t i) {
    const int own = 3 * near[i], left = near[i - 1], right = near[i + 1];
    output[2 * i] = static_cast<uint8_t>((own + left + 1) >> 2);
    output[2 * i + 1] = static_cast<uint8_t>((own + right + 2) >> 2);
  });
}

void heighten_chroma(const uint8_t* near, const uint8_t* far, bool far_is_below, int count, uint8_t* output) {
  const uint8_t rounding = far_is_below ? 2 : 1;
  for_each_sample(count, [=](ptrdiff_t i) { output[i] = static_cast<uint8_t>((3 * near[i] + far[i] + rounding) >> 2); });
}

void enlarge_chroma(const uint8_t* near, const uint8_t* far, int count, uint8_t* output) {
#ifdef FEEDLINE_X86
  if (use_avx2()) return enlarge_chroma_avx2(near, far, count, output);
#endif
  for_each_sample(count, [=](ptrdiff_t i) {
    const int own = 3 * (3 * near[i] + far[i]), left = 3 * near[i - 1] + far[i - 1], right = 3 * near[i + 1] + far[i + 1];
    output[2 * i] = static_cast<uint8_t>((own + left + 8) >> 4);
    output[2 * i + 1] = static_cast<uint8_t>((own + right + 7) >> 4);
  });
}

void repeat_chroma(const uint8_t* near, int count, uint8_t* output) {
  for_each_sample(count, [=](ptrdiff_t i) { output[2 * i] = output[2 * i + 1] = near[i]; });
}

void ycc_to_rgb(const uint8_t* luma, const uint8_t* blue, const uint8_t* red, int count, uint8_t* rgb) {
#ifdef FEEDLINE_X86
  if (use_avx2()) return ycc_to_rgb_avx2(luma, blue, red, count, rgb);
#endif
  for_each_sample(count, [=](ptrdiff_t i) {
    const int y = luma[i], cb = blue[i] - 128, cr = red[i] - 128;
    const auto shifted = [y](int sum) { return static_cast<uint8_t>(std::clamp<int16_t>(y + ((sum + kOne / 2) >> 16), 0, 255)); };
    rgb[3 * i] = shifted(kRedInRed * cr);
    rgb[3 * i + 1] = shifted(kBlueInGreen * cb + kRedInGreen * cr);
    rgb[3 * i + 2] = shifted(kBlueInBlue * cb);
  });
}

void grey_to_rgb(const uint8_t* luma, int count, uint8_t* rgb) {
  for_each_sample(count, [=](ptrdiff_t i) { rgb[3 * i] = rgb[3 * i + 1] = rgb[3 * i + 2] = luma[i]; });
}

}  // namespace feedline
