// Decodes a region of a baseline JPEG, which is what nearly all are, to the same bytes as libjpeg-turbo.
#pragma once

#include <vector>

#include "image/image.h"
#include "jpeg/scan.h"

namespace feedline {

// A grey or YCbCr picture in one sequential, Huffman-coded scan of 8-bit samples.
struct BaselineFrame {
  struct Component {
    Block quantization;
    HuffmanCode dc, ac;
  };

  ScanSource source;
  Size size;
  Size sampling;  // luma blocks in an MCU, 1 or 2 each way; each chroma has one
  int components = 0;
  std::array<Component, 3> component;
};

class BaselineDecoder {
 public:
  // False if its Huffman codes are unusable. `frame` must stay alive while it is decoded.
  bool open(const BaselineFrame& frame);
  // `region` is part of the picture at 1 / `factor` of its size. With `to_the_end`, it also makes sure that the scan
  // reaches its last MCU. False if the data is damaged.
  bool decode(const Rect& region, int factor, bool to_the_end, Scratch& memory, View& pixels, const BandSink& sink);

 private:
  // MCUs that are decoded before their inverse DCT. So few stay in the first-level cache.
  static constexpr int kRun = 8;

  // One component's samples, for the last two rows of MCUs.
  struct Plane {
    int side;     // of a block
    Size blocks;  // in an MCU
    Size size;    // of the whole component
    int left;     // the first column that it holds
    ptrdiff_t stride;
    uint8_t* samples;
    Block* run;

    int mcu_width() const { return side * blocks.width; }
    int mcu_height() const { return side * blocks.height; }
    uint8_t* at(int x, int y) const { return samples + (y & (2 * mcu_height() - 1)) * stride + (x - left); }
  };

  void lay_out(int factor);
  Rect mcus_for(const Rect& region) const;
  void make_room(const Rect& mcus);
  bool decode_row(const Rect& mcus, int row);
  const uint8_t* chroma_row(int component, int x, int y, int width);
  void write_row(int x, int y, int width, uint8_t* rgb);

  const BaselineFrame* frame_ = nullptr;
  Size grid_;  // in MCUs
  bool widens_ = false, heightens_ = false, interpolates_ = false;
  McuLayout layout_;
  std::array<Plane, 3> planes_;
  std::array<uint8_t*, 3> upsampled_;
  std::vector<uint8_t> memory_;
  std::array<Block, kRun * 6> blocks_;
  std::array<DcTable, 3> dc_;
  std::array<AcTable, 3> ac_;
  Scan scan_;
};

}  // namespace feedline
