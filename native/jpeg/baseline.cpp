#include "jpeg/baseline.h"

#include <algorithm>

#include "jpeg/colour.h"
#include "jpeg/idct.h"

namespace feedline {
namespace {

// Room on both sides of a row of samples, for its edge's copy and for vectors that run past it.
constexpr int kRowMargin = 4 * kColourSpan;
// Rows that a sink gets at a time.
constexpr int kBand = 8;

int divide_up(int count, int by) { return (count + by - 1) / by; }

}  // namespace

bool BaselineDecoder::open(const BaselineFrame& frame) {
  frame_ = &frame;
  grid_ = {divide_up(frame.size.width, 8 * frame.sampling.width), divide_up(frame.size.height, 8 * frame.sampling.height)};
  layout_.count = 0;
  layout_.skip_width = 8;
  while (layout_.skip_width < kWidestSkip && frame.source.size >> layout_.skip_width > 128) ++layout_.skip_width;
  for (int c = 0; c < frame.components; ++c) {
    const BaselineFrame::Component& own = frame.component[c];
    const int table = c == 2 && own.dc == frame.component[1].dc && own.ac == frame.component[1].ac ? 1 : c;
    if (!dc_[table].build(own.dc, true) || !ac_[table].build(own.ac)) return false;
    Plane& plane = planes_[c];
    plane.blocks = c == 0 ? frame.sampling : Size{1, 1};
    plane.run = &blocks_[layout_.count * kRun];
    for (int y = 0; y < plane.blocks.height; ++y)
      for (int x = 0; x < plane.blocks.width; ++x) {
        Block* target = plane.run + y * kRun * plane.blocks.width + x;
        layout_.members[layout_.count++] = {c, &dc_[table], &ac_[table], target, plane.blocks.width, false};
      }
  }
  return true;
}

// These choices show in the pixels, so they are libjpeg's.
void BaselineDecoder::lay_out(int factor) {
  const Size sampling = frame_->sampling;
  const int side = 8 / factor;
  // In a reduced picture, a larger inverse DCT can take the place of upsampling.
  const bool larger_chroma = factor > 1 && sampling == Size{2, 2};
  for (int c = 0; c < frame_->components; ++c) {
    Plane& plane = planes_[c];
    plane.side = c > 0 && larger_chroma ? 2 * side : side;
    plane.size = {divide_up(frame_->size.width * plane.mcu_width(), 8 * sampling.width),
                  divide_up(frame_->size.height * plane.mcu_height(), 8 * sampling.height)};
  }
  for (int i = 0; i < layout_.count; ++i) layout_.members[i].only_dc = planes_[layout_.members[i].component].side == 1;
  widens_ = sampling.width == 2 && !larger_chroma;
  heightens_ = sampling.height == 2 && !larger_chroma;
  interpolates_ = side > 1 && !(widens_ && planes_[1].size.width <= 2);
}

// Interpolated chroma also needs the samples next to the region.
Rect BaselineDecoder::mcus_for(const Rect& region) const {
  const Plane& luma = planes_[0];
  const int across = widens_ && interpolates_, down = heightens_ && interpolates_;
  const int left = std::max(0, region.x - across) / luma.mcu_width(), top = std::max(0, region.y - down) / luma.mcu_height();
  const int right = std::min(grid_.width, divide_up(region.right() + across, luma.mcu_width()));
  const int bottom = std::min(grid_.height, divide_up(region.bottom() + down, luma.mcu_height()));
  return {left, top, right - left, bottom - top};
}

void BaselineDecoder::make_room(const Rect& mcus) {
  const ptrdiff_t stride = mcus.width * planes_[0].mcu_width() + kRowMargin;
  size_t rows = 0;
  for (int c = 0; c < frame_->components; ++c) rows += 2 * planes_[c].mcu_height() + 1;
  memory_.resize(std::max(memory_.size(), kRowMargin + rows * stride));
  uint8_t* next = memory_.data() + kRowMargin;
  for (int c = 0; c < frame_->components; ++c) {
    Plane& plane = planes_[c];
    plane.left = mcus.x * plane.mcu_width(), plane.stride = stride, plane.samples = next;
    upsampled_[c] = next + 2 * plane.mcu_height() * stride;
    next = upsampled_[c] + stride;
  }
}

bool BaselineDecoder::decode_row(const Rect& mcus, int row) {
  if (!scan_.seek(row * grid_.width + mcus.x, row * grid_.width + mcus.right())) return false;
  for (int column = mcus.x; column < mcus.right(); column += kRun) {
    const int count = std::min(kRun, mcus.right() - column);
    if (!scan_.read(count)) return false;
    for (int c = 0; c < frame_->components; ++c) {
      const Plane& plane = planes_[c];
      for (int y = 0; y < plane.blocks.height; ++y) {
        uint8_t* samples = plane.at(column * plane.mcu_width(), row * plane.mcu_height() + y * plane.side);
        if (!inverse_dct(plane.side, plane.run + y * kRun * plane.blocks.width, count * plane.blocks.width,
                         frame_->component[c].quantization, samples, plane.stride))
          return false;
      }
    }
  }
  // Beyond the picture's edge, interpolation sees the last sample again.
  for (int c = 1; widens_ && c < 3; ++c) {
    const Plane& plane = planes_[c];
    for (int y = row * plane.side; y < (row + 1) * plane.side; ++y) {
      if (mcus.x == 0) *plane.at(-1, y) = *plane.at(0, y);
      if (mcus.right() == grid_.width) *plane.at(plane.size.width, y) = *plane.at(plane.size.width - 1, y);
    }
  }
  return true;
}

const uint8_t* BaselineDecoder::chroma_row(int component, int x, int y, int width) {
  const Plane& plane = planes_[component];
  const int column = x >> widens_, row = y >> heightens_;
  const uint8_t* near = plane.at(column, row);
  const uint8_t* far = plane.at(column, std::clamp(y % 2 ? row + 1 : row - 1, 0, plane.size.height - 1));
  uint8_t* output = upsampled_[component];
  if (!widens_) {
    if (!heightens_ || !interpolates_) return near;
    heighten_chroma(near, far, y % 2, width, output);
    return output;
  }
  const int count = divide_up(x + width, 2) - column;
  if (!interpolates_) {
    repeat_chroma(near, count, output);
  } else if (heightens_) {
    enlarge_chroma(near, far, count, output);
  } else {
    widen_chroma(near, count, output);
  }
  return output + x % 2;
}

void BaselineDecoder::write_row(int x, int y, int width, uint8_t* rgb) {
  const uint8_t* luma = planes_[0].at(x, y);
  if (frame_->components == 1) return grey_to_rgb(luma, width, rgb);
  ycc_to_rgb(luma, chroma_row(1, x, y, width), chroma_row(2, x, y, width), width, rgb);
}

bool BaselineDecoder::decode(const Rect& region, int factor, bool to_the_end, Scratch& memory, View& pixels,
                             const BandSink& sink) {
  lay_out(factor);
  const Rect mcus = mcus_for(region);
  make_room(mcus);
  blocks_.fill({});
  // Whoever decodes whole pictures has no use for the index.
  const bool whole = region.width == planes_[0].size.width && region.height == planes_[0].size.height;
  scan_.open(frame_->source, layout_, grid_.width, grid_.height, whole ? nullptr : current_index());

  // Each row may run into the next, which is written after it, and the last into the spare room.
  const ptrdiff_t stride = ptrdiff_t{region.width} * 3, bytes = stride * (sink ? kBand : region.height) + 3 * kColourSpan;
  uint8_t* const rgb = memory.reserve(bytes);
  pixels = {rgb, rgb + bytes, stride, 3, {region.x, region.y, region.width, 0}};
  for (int row = mcus.y, y = region.y; row < mcus.bottom(); ++row) {
    if (!decode_row(mcus, row)) return false;
    const bool needs_next_row = heightens_ && interpolates_ && row + 1 < mcus.bottom();
    const int ready = std::min(region.bottom(), (row + 1) * planes_[0].mcu_height() - needs_next_row);
    for (; y < ready; ++y) {
      write_row(region.x, y, region.width, rgb + pixels.rect.height++ * stride);
      if (sink && (pixels.rect.height == kBand || y + 1 == region.bottom())) {
        sink(pixels);
        pixels.rect.y = y + 1, pixels.rect.height = 0;
      }
    }
  }
  const int total = grid_.width * grid_.height;
  const bool at_the_end = mcus.right() == grid_.width && mcus.bottom() == grid_.height;
  return !to_the_end || at_the_end || (scan_.seek(total - 1, total) && scan_.skip(1));
}

}  // namespace feedline
