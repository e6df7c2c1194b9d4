// Decodes a region of a JPEG to RGB, with the same bytes as that region of a full decode.
//
// Only clean grey, RGB and YCbCr files are taken. For anything else a call returns false, and the caller
// hands the file to Pillow. So one decoder judges all damaged files, whatever was fused.
#pragma once

#include <csetjmp>
#include <cstdio>

#include <jpeglib.h>

#include "jpeg/huffman.h"
#include "image/image.h"

namespace feedline {

// The largest of 1, 2, 4 and 8 by which `size` can be divided and stay at least `least`.
inline int reduction(Size size, Size least) {
  int factor = 8;
  while (factor > 1 && (size.width / factor < least.width || size.height / factor < least.height)) factor /= 2;
  return factor;
}

class JpegDecoder {
 public:
  JpegDecoder();
  ~JpegDecoder();
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  // Reads the header. `data` must stay alive until decode() returns.
  bool open(const uint8_t* data, size_t size);
  // Decodes at 1 / `factor` of the stored size from now on, for a factor of 1, 2, 4 or 8.
  void reduce(int factor) { factor_ = factor; }
  Size size() const { return {reduced(info_.image_width), reduced(info_.image_height)}; }
  bool decode(const Rect& region, Scratch& memory, View& pixels);

 private:
  static void give_up(j_common_ptr info);
  static boolean decode_mcu(j_decompress_ptr info, JBLOCKROW* blocks);
  static void on_message(j_common_ptr info, int level);
  int reduced(unsigned length) const { return (static_cast<int>(length) + factor_ - 1) / factor_; }
  void read_rows(Rect wanted, Scratch& memory, View& pixels);

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_;
  HuffmanDecoder huffman_;
  int frame_marker_ = 0, factor_ = 1;
  bool created_ = false;
  bool has_end_marker_ = false;
};

}  // namespace feedline
