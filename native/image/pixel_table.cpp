#include "image/pixel_table.h"

#include <cstring>

namespace feedline {
namespace {

// kChannels is 0 where the count is known only at run time.
template <typename Item, int kChannels, typename Lookup>
void write(const View& pixels, bool mirror, bool planar, Item* __restrict target, Lookup lookup) {
  const Rect rect = pixels.rect;
  const int channels = kChannels ? kChannels : pixels.channels;
  const ptrdiff_t channel_step = planar ? ptrdiff_t{rect.width} * rect.height : 1, pixel_step = planar ? 1 : channels;
  const ptrdiff_t source_step = mirror ? -channels : channels;
  for (int y = rect.y; y < rect.bottom(); ++y) {
    const uint8_t* __restrict source = pixels.at(mirror ? rect.right() - 1 : rect.x, y);
    for (ptrdiff_t x = 0; x < rect.width; ++x, target += pixel_step)
      for (int c = 0; c < channels; ++c) target[c * channel_step] = lookup(c, source[x * source_step + c]);
  }
}

template <typename Item, typename Lookup>
void write(const View& pixels, bool mirror, bool planar, void* target, Lookup lookup) {
  if (pixels.channels == 3) return write<Item, 3>(pixels, mirror, planar, static_cast<Item*>(target), lookup);
  write<Item, 0>(pixels, mirror, planar, static_cast<Item*>(target), lookup);
}

template <typename Item>
void write_through(const View& pixels, bool mirror, const PixelTable& table, void* target) {
  const Item* values = static_cast<const Item*>(table.values);
  write<Item>(pixels, mirror, table.planar, target, [values](int c, uint8_t byte) { return values[c * 256 + byte]; });
}

}  // namespace

void write_pixels(const View& pixels, bool mirror, const PixelTable& table, void* target) {
#ifdef FEEDLINE_X86
  const bool changes = table.values || mirror || table.planar;
  if (changes && pixels.channels == 3 && pixels.rect.width >= 8 && use_avx2() && avx2::write_rgb_pixels(pixels, mirror, table, target))
    return;
#endif
  if (table.values == nullptr) {
    if (mirror || table.planar)
      return write<uint8_t>(pixels, mirror, table.planar, target, [](int, uint8_t byte) { return byte; });
    const size_t bytes = static_cast<size_t>(pixels.rect.width) * pixels.channels;
    for (int y = 0; y < pixels.rect.height; ++y)
      std::memcpy(static_cast<uint8_t*>(target) + y * bytes, pixels.data + y * pixels.stride, bytes);
    return;
  }
  switch (table.item_size) {
    case 1:
      return write_through<uint8_t>(pixels, mirror, table, target);
    case 2:
      return write_through<uint16_t>(pixels, mirror, table, target);
    case 4:
      return write_through<uint32_t>(pixels, mirror, table, target);
    default:
      return write_through<uint64_t>(pixels, mirror, table, target);
  }
}

}  // namespace feedline
