// A round trip through 8-bit HSV. Where it computes in float and where in double shows in the bytes.
#include <algorithm>
#include <cmath>

#include "image/colour.h"

namespace feedline {
namespace {

// For an 8-bit hue: its distance from the nearest secondary colour, and the channel that gets each of three levels.
struct Sector {
  double distance;
  uint8_t high, middle, low;
};

std::array<Sector, 256> make_sectors() {
  constexpr uint8_t kOrders[6][3] = {{0, 1, 2}, {1, 0, 2}, {1, 2, 0}, {2, 1, 0}, {2, 0, 1}, {0, 2, 1}};
  std::array<Sector, 256> sectors;
  for (int hue = 0; hue < 256; ++hue) {
    const double place = hue * 6.0 / 255.0;
    const int sixth = static_cast<int>(place);
    const uint8_t* order = kOrders[sixth % 6];
    const double fraction = static_cast<float>(place - sixth);
    sectors[hue] = {sixth % 2 ? fraction : 1.0 - fraction, order[0], order[1], order[2]};
  }
  return sectors;
}

// What takes a division, for every colour. `leader` is the first of the highest channels, and `lean` is the channel
// after it less the one before it.
struct Tables {
  uint8_t hues[3][256][512];   // by leader, chroma and 256 + lean
  uint8_t strengths[256][256];  // by the highest level and chroma
  float shares[256];
  std::array<Sector, 256> sectors = make_sectors();

  Tables() : hues(), strengths() {
    for (int level = 0; level < 256; ++level) shares[level] = static_cast<float>(level / 255.0);
    for (int chroma = 1; chroma < 256; ++chroma) {
      const auto over = [](int part, int whole) { return static_cast<float>(part) / static_cast<float>(whole); };
      for (int high = chroma; high < 256; ++high)
        strengths[high][chroma] = static_cast<uint8_t>(over(chroma, high) * 255.0);
      for (int leader = 0; leader < 3; ++leader) {
        for (int lean = -chroma; lean <= chroma; ++lean) {
          const float before = over(chroma + std::min(lean, 0), chroma);
          const float after = over(chroma - std::max(lean, 0), chroma);
          const double turns = static_cast<float>(2.0 * leader + before - after) / 6.0 + 1.0;
          hues[leader][chroma][256 + lean] = static_cast<uint8_t>(static_cast<float>(std::fmod(turns, 1.0)) * 255.0);
        }
      }
    }
  }
};

}  // namespace

void shift_hue(const Canvas& canvas, double share) {
  static const Tables tables;
  const int shift = static_cast<int>(share * 255);
  uint8_t* out = canvas.target;
  for (const uint8_t *in = canvas.source, *end = in + canvas.bytes(); in < end; in += 3, out += 3) {
    const int red = in[0], green = in[1], blue = in[2];
    const int high = std::max(red, std::max(green, blue)), chroma = high - std::min(red, std::min(green, blue));
    const int leader = (red != high) << (green != high), leans[3] = {green - blue, blue - red, red - green};
    const Sector& sector = tables.sectors[(tables.hues[leader][chroma][256 + leans[leader]] + shift) & 255];
    const double strength = tables.shares[tables.strengths[high][chroma]];
    out[sector.high] = static_cast<uint8_t>(high);
    out[sector.middle] = static_cast<uint8_t>(high * (1.0 - strength * sector.distance) + 0.5);
    out[sector.low] = static_cast<uint8_t>(high * (1.0 - strength) + 0.5);
  }
}

}  // namespace feedline
