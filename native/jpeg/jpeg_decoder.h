// Decodes a region of a JPEG to RGB, with the same bytes as that region of a full decode.
//
// libjpeg-turbo reads the header. Baseline files then go to our own decoder, and the rest stay with libjpeg-turbo.
// Only clean grey, RGB and YCbCr files are taken. For anything else a call returns false, and the caller
// hands the file to Pillow. So one decoder judges all damaged files, whatever was fused.
#pragma once

#include <csetjmp>
#include <cstdio>
#include <memory>

#include <jpeglib.h>

#include "image/image.h"

namespace feedline {

// The largest of 1, 2, 4 and 8 by which `size` can be divided and stay at least `least`.
inline int reduction(Size size, Size least) {
  int factor = 8;
  while (factor > 1 && (size.width / factor < least.width || size.height / factor < least.height)) factor /= 2;
  return factor;
}

// Keep one for each thread: it holds on to its tables and buffers from file to file.
class JpegDecoder {
 public:
  JpegDecoder();
  ~JpegDecoder();
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  // Reads the header. `data` must stay alive until decode() returns.
  bool open(const uint8_t* data, size_t size);
  // Decodes this file at 1 / `factor` of its stored size, for a factor of 1, 2, 4 or 8.
  void reduce(int factor) { factor_ = factor; }
  Size size() const { return {reduced(info_.image_width), reduced(info_.image_height)}; }
  // Once for each open(). With a `sink`, the region goes there as it is decoded, instead of to `pixels`.
  bool decode(const Rect& region, Scratch& memory, View& pixels, const BandSink& sink = {});

 private:
  struct Baseline;

  static void give_up(j_common_ptr info);
  static void on_message(j_common_ptr info, int level);
  int reduced(unsigned length) const { return (static_cast<int>(length) + factor_ - 1) / factor_; }
  bool open_baseline();
  bool has_end_marker() const;
  bool decode_with_libjpeg(const Rect& region, Scratch& memory, View& pixels);
  void read_rows(Rect wanted, Scratch& memory, View& pixels);

  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf escape_;
  std::unique_ptr<Baseline> baseline_;
  const uint8_t* data_ = nullptr;
  size_t size_ = 0, scan_start_ = 0;
  int frame_marker_ = 0, factor_ = 1;
  bool created_ = false;
};

}  // namespace feedline
