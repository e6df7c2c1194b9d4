#include "jpeg/jpeg_decoder.h"

#include <jerror.h>

#include <algorithm>
#include <cstddef>
#include <cstring>

namespace feedline {
namespace {

// Chroma is interpolated from neighbouring samples, so the columns at a cut edge come out differently.
constexpr int kMargin = 2;
// libjpeg-turbo interpolates in another way when a chroma row has fewer than three samples.
constexpr int kMinimumWidth = 16;

// How libjpeg's private entropy decoder has begun in every version from 6b to libjpeg-turbo 3.
struct EntropyMethods {
  void (*start_pass)(j_decompress_ptr);
  boolean (*decode_mcu)(j_decompress_ptr, JBLOCKROW*);
};
constexpr bool kKnownLayout = LIBJPEG_TURBO_VERSION_NUMBER < 4000000;

}  // namespace

JpegDecoder::JpegDecoder() {
  info_.err = jpeg_std_error(&errors_);
  errors_.error_exit = give_up;
  errors_.emit_message = on_message;
  info_.client_data = this;
}

JpegDecoder::~JpegDecoder() {
  if (created_) jpeg_destroy_decompress(&info_);
}

void JpegDecoder::give_up(j_common_ptr info) { std::longjmp(static_cast<JpegDecoder*>(info->client_data)->escape_, 1); }

void JpegDecoder::on_message(j_common_ptr info, int level) {
  const int code = info->err->msg_code;
  // No public field tells a lossless frame from a baseline one, but the trace does.
  if (code == JTRC_SOF) static_cast<JpegDecoder*>(info->client_data)->frame_marker_ = info->err->msg_parm.i[0];
  if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR) give_up(info);
}

boolean JpegDecoder::decode_mcu(j_decompress_ptr info, JBLOCKROW* blocks) {
  if (!static_cast<JpegDecoder*>(info->client_data)->huffman_.decode_mcu(blocks)) give_up(reinterpret_cast<j_common_ptr>(info));
  return TRUE;
}

bool JpegDecoder::open(const uint8_t* data, size_t size) {
  if (size < 4 || data[0] != 0xFF || data[1] != 0xD8 || data[2] != 0xFF) return false;
  has_end_marker_ = data[size - 2] == 0xFF && data[size - 1] == 0xD9;
  // A reused decompressor would lend the previous file's tables to a file that lacks its own.
  if (created_) jpeg_destroy_decompress(&info_);
  created_ = true, frame_marker_ = 0, factor_ = 1;
  if (setjmp(escape_)) return false;
  jpeg_create_decompress(&info_);
  jpeg_mem_src(&info_, data, size);
  jpeg_read_header(&info_, TRUE);
  info_.out_color_space = JCS_RGB;
  const J_COLOR_SPACE stored = info_.jpeg_color_space;
  const bool has_dct = frame_marker_ != 0 && frame_marker_ % 4 != 3;
  return has_dct && info_.data_precision == 8 && (stored == JCS_YCbCr || stored == JCS_GRAYSCALE || stored == JCS_RGB);
}

bool JpegDecoder::decode(const Rect& region, Scratch& memory, View& pixels) {
  if (setjmp(escape_)) return false;
  info_.scale_num = 1, info_.scale_denom = factor_;
  jpeg_start_decompress(&info_);
  const Size whole = size();
  if (kKnownLayout && factor_ == 1 && !jpeg_has_multiple_scans(&info_) && huffman_.start(info_)) {
    const auto method = &decode_mcu;
    std::memcpy(reinterpret_cast<char*>(info_.entropy) + offsetof(EntropyMethods, decode_mcu), &method, sizeof method);
  }
  // Without its end marker a file may be cut short below the region. A file of several scans has been read
  // whole by now, and its block smoothing looks further than the margin.
  if (has_end_marker_ && factor_ == 1 && !jpeg_has_multiple_scans(&info_)) {
    const int left = std::max(0, std::min(region.x - kMargin, whole.width - kMinimumWidth));
    const int right = std::min(whole.width, std::max(region.right() + kMargin, left + kMinimumWidth));
    read_rows({left, region.y, right - left, region.height}, memory, pixels);
  } else {
    read_rows({0, 0, whole.width, whole.height}, memory, pixels);
  }
  pixels = pixels.part(region);
  return true;
}

void JpegDecoder::read_rows(Rect wanted, Scratch& memory, View& pixels) {
  JDIMENSION x = wanted.x, width = wanted.width;
  if (width < info_.output_width) jpeg_crop_scanline(&info_, &x, &width);
  huffman_.keep_columns(info_, x, width);
  pixels = memory.image({static_cast<int>(x), wanted.y, static_cast<int>(width), wanted.height}, 3);
  if (wanted.y > 0) jpeg_skip_scanlines(&info_, wanted.y);
  constexpr int kRowsPerCall = 16;
  for (int done = 0; done < wanted.height;) {
    JSAMPROW rows[kRowsPerCall];
    const int count = std::min(kRowsPerCall, wanted.height - done);
    for (int i = 0; i < count; ++i) rows[i] = memory.data() + (done + i) * pixels.stride;
    const int read = jpeg_read_scanlines(&info_, rows, count);
    if (read == 0) give_up(reinterpret_cast<j_common_ptr>(&info_));
    done += read;
  }
}

}  // namespace feedline
