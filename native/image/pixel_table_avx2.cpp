// A lookup takes a load and a store for each value. But nearly every table is a normalization, which vectors can
// compute faster. So the formula is worked out from the table, and used only if it gives each entry's very bits.
#include "image/pixel_table.h"

#ifdef FEEDLINE_X86

#include <immintrin.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace feedline::avx2 {
namespace {

// What becomes of a byte: nothing, or `(level - mean) / deviation`, where the level is the byte itself or is first
// brought to the range 0 to 1 in one of two ways.
enum class Form { kByte, kPlain, kDivided, kMultiplied };

struct Formula {
  Form form = Form::kByte;
  float mean[3] = {}, deviation[3] = {};
};

float level_of(Form form, float byte) {
  return form == Form::kDivided ? byte / 255 : form == Form::kMultiplied ? byte * (1.0f / 255) : byte;
}

// The line through the table's ends gives both numbers to within a few units in the last place.
bool fit(Form form, const float* values, float& mean, float& deviation) {
  constexpr int kReach = 3;
  const auto neighbours = [](double estimate) {
    std::array<float, 2 * kReach + 1> near{static_cast<float>(estimate)};
    for (size_t i = 1; i < near.size(); ++i) near[i] = std::nextafter(near[i < 2 ? 0 : i - 2], i % 2 ? INFINITY : -INFINITY);
    return near;
  };
  const double rise = double{values[255]} - values[0];
  if (!(std::abs(rise) > 1e-15 && std::abs(rise) < 1e15 && std::abs(values[0]) < 1e15)) return false;
  const double spread = level_of(form, 255) / rise;
  for (float m : neighbours(0 - values[0] * spread))
    for (float d : neighbours(spread)) {
      int byte = 0;
      for (; byte < 256; ++byte) {
        const float value = (level_of(form, static_cast<float>(byte)) - m) / d;
        if (std::memcmp(&value, values + byte, sizeof value) != 0) break;
      }
      if (byte == 256) return mean = m, deviation = d, true;
    }
  return false;
}

// Null if the table has none. A thread sees one table for many images in a row.
const Formula* formula_of(const void* values) {
  thread_local struct {
    float table[3][256];
    Formula formula;
    bool found;
  } last{};
  if (std::memcmp(last.table, values, sizeof last.table) != 0) {
    std::memcpy(last.table, values, sizeof last.table);
    for (Form form : {Form::kPlain, Form::kDivided, Form::kMultiplied}) {
      last.formula.form = form, last.found = true;
      for (int c = 0; c < 3 && last.found; ++c) last.found = fit(form, last.table[c], last.formula.mean[c], last.formula.deviation[c]);
      if (last.found) break;
    }
  }
  return last.found ? &last.formula : nullptr;
}

// Eight of the 24 values that eight pixels give, in the order of the target. Each half of the vector picks its four
// from the first or the last 16 bytes of those pixels.
struct Octet {
  alignas(32) int8_t order[32];
  alignas(32) float mean[8], deviation[8];
  int from[2];

  Octet(int number, bool mirror, bool planar, const Formula& formula) {
    std::memset(order, -1, sizeof order);
    for (int half = 0; half < 2; ++half) {
      int bytes[4];
      for (int i = 0; i < 4; ++i) {
        const int at = half * 4 + i, value = number * 8 + at;
        const int pixel = planar ? at : value / 3, channel = planar ? number : value % 3;
        bytes[i] = (mirror ? 7 - pixel : pixel) * 3 + channel;
        mean[at] = formula.mean[channel], deviation[at] = formula.deviation[channel];
      }
      from[half] = *std::max_element(bytes, bytes + 4) < 16 ? 0 : 8;
      for (int i = 0; i < 4; ++i)
        order[half * 16 + (formula.form == Form::kByte ? half * 4 + i : i * 4)] = static_cast<int8_t>(bytes[i] - from[half]);
    }
  }

  template <Form kForm, bool kPastCache, typename Item>
  FEEDLINE_AVX2 FEEDLINE_INLINE void write(const uint8_t* pixels, Item* target) const {
    const __m256i both = _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(pixels + from[1]), reinterpret_cast<const __m128i*>(pixels + from[0]));
    const __m256i bytes = _mm256_shuffle_epi8(both, _mm256_load_si256(reinterpret_cast<const __m256i*>(order)));
    if constexpr (kForm == Form::kByte) {
      _mm_storel_epi64(reinterpret_cast<__m128i*>(target), _mm_or_si128(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
    } else {
      __m256 levels = _mm256_cvtepi32_ps(bytes);
      if (kForm == Form::kDivided) levels = _mm256_div_ps(levels, _mm256_set1_ps(255));
      if (kForm == Form::kMultiplied) levels = _mm256_mul_ps(levels, _mm256_set1_ps(1.0f / 255));
      const __m256 values = _mm256_div_ps(_mm256_sub_ps(levels, _mm256_load_ps(mean)), _mm256_load_ps(deviation));
      kPastCache ? _mm256_stream_ps(target, values) : _mm256_storeu_ps(target, values);
    }
  }
};

template <Form kForm, bool kPastCache, typename Item>
FEEDLINE_AVX2 void write_rows(const View& pixels, bool mirror, bool planar, const Formula& formula, Item* target) {
  const Octet octets[3] = {{0, mirror, planar, formula}, {1, mirror, planar, formula}, {2, mirror, planar, formula}};
  const ptrdiff_t width = pixels.rect.width, height = pixels.rect.height;
  for (ptrdiff_t y = 0; y < height; ++y) {
    const uint8_t* row = pixels.data + y * pixels.stride;
    const auto source = [&](ptrdiff_t x) { return row + 3 * (mirror ? width - 8 - x : x); };
    if (planar) {
      // A plane at a time, so that each cache line is written whole.
      for (int c = 0; c < 3; ++c) {
        const Octet octet = octets[c];
        Item* line = target + (c * height + y) * width;
        for (ptrdiff_t x = 0; x < width - 8; x += 8) octet.write<kForm, kPastCache>(source(x), line + x);
        octet.write<kForm, kPastCache>(source(width - 8), line + width - 8);
      }
      continue;
    }
    for (ptrdiff_t next = 0; next < width; next += 8) {
      const ptrdiff_t x = std::min(next, width - 8);
      for (int i = 0; i < 3; ++i) octets[i].write<kForm, kPastCache>(source(x), target + (y * width + x) * 3 + i * 8);
    }
  }
  if (kPastCache) _mm_sfence();
}

template <Form kForm>
void write_floats(const View& pixels, bool mirror, const PixelTable& table, const Formula& formula, void* target) {
  const bool aligned = reinterpret_cast<uintptr_t>(target) % 32 == 0 && pixels.rect.width % 8 == 0;
  const auto method = table.past_cache && aligned ? write_rows<kForm, true, float> : write_rows<kForm, false, float>;
  method(pixels, mirror, table.planar, formula, static_cast<float*>(target));
}

}  // namespace

bool write_rgb_pixels(const View& pixels, bool mirror, const PixelTable& table, void* target) {
  if (!table.values) {
    write_rows<Form::kByte, false>(pixels, mirror, table.planar, {}, static_cast<uint8_t*>(target));
    return true;
  }
  const Formula* formula = table.item_size == sizeof(float) ? formula_of(table.values) : nullptr;
  if (!formula) return false;
  const auto method = formula->form == Form::kPlain     ? write_floats<Form::kPlain>
                      : formula->form == Form::kDivided ? write_floats<Form::kDivided>
                                                        : write_floats<Form::kMultiplied>;
  method(pixels, mirror, table, *formula, target);
  return true;
}

}  // namespace feedline::avx2

#endif
