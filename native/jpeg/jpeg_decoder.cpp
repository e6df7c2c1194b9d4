#include "jpeg/jpeg_decoder.h"

#include <jerror.h>

#include <algorithm>

#include "jpeg/baseline.h"

namespace feedline {
namespace {

// Chroma is interpolated from neighbouring samples, so the columns at a cut edge come out differently.
constexpr int kMargin = 2;
// libjpeg-turbo interpolates in another way when a chroma row has fewer than three samples.
constexpr int kMinimumWidth = 16;

constexpr int kBaselineFrame = 0xC0, kExtendedFrame = 0xC1;

HuffmanCode code_of(const JHUFF_TBL& table) {
  HuffmanCode code;
  std::copy(table.bits + 1, table.bits + 17, code.counts.begin() + 1);
  std::copy(table.huffval, table.huffval + 256, code.symbols.begin());
  return code;
}

// Fills in all but the source. False unless the header shows the very kind of file that BaselineFrame describes.
bool describe(const jpeg_decompress_struct& info, BaselineFrame& frame) {
  if (info.jpeg_color_space == JCS_RGB || info.comps_in_scan != info.num_components) return false;
  if (info.Ss != 0 || info.Se != 63 || info.Ah != 0 || info.Al != 0) return false;
  frame.size = {static_cast<int>(info.image_width), static_cast<int>(info.image_height)};
  frame.components = info.num_components;
  // A lone component is coded block by block, whatever its sampling says.
  frame.sampling = frame.components == 1 ? Size{1, 1} : Size{info.max_h_samp_factor, info.max_v_samp_factor};
  if (frame.sampling.width > 2 || frame.sampling.height > 2) return false;
  for (int c = 0; c < frame.components; ++c) {
    const jpeg_component_info& stated = info.comp_info[c];
    const Size sampling{stated.h_samp_factor, stated.v_samp_factor};
    if (info.cur_comp_info[c] != &stated) return false;
    if (frame.components == 3 && !(sampling == (c == 0 ? frame.sampling : Size{1, 1}))) return false;
    if (stated.quant_tbl_no >= NUM_QUANT_TBLS || std::max(stated.dc_tbl_no, stated.ac_tbl_no) >= NUM_HUFF_TBLS) return false;
    const JQUANT_TBL* steps = info.quant_tbl_ptrs[stated.quant_tbl_no];
    const JHUFF_TBL *dc = info.dc_huff_tbl_ptrs[stated.dc_tbl_no], *ac = info.ac_huff_tbl_ptrs[stated.ac_tbl_no];
    if (!steps || !dc || !ac) return false;
    BaselineFrame::Component& component = frame.component[c];
    component.dc = code_of(*dc), component.ac = code_of(*ac);
    for (int i = 0; i < 64; ++i) {
      if (steps->quantval[i] > INT16_MAX) return false;
      component.quantization.values[place_in_block(i / 8, i % 8)] = static_cast<int16_t>(steps->quantval[i]);
    }
  }
  return true;
}

}  // namespace

struct JpegDecoder::Baseline {
  BaselineFrame frame;
  BaselineDecoder decoder;
};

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

bool JpegDecoder::open(const uint8_t* data, size_t size) {
  if (size < 4 || data[0] != 0xFF || data[1] != 0xD8 || data[2] != 0xFF) return false;
  data_ = data, size_ = size;
  // A reused decompressor would lend the previous file's tables to a file that lacks its own.
  if (created_) jpeg_destroy_decompress(&info_);
  created_ = true, frame_marker_ = 0, factor_ = 1;
  if (setjmp(escape_)) return false;
  jpeg_create_decompress(&info_);
  jpeg_mem_src(&info_, data, size);
  jpeg_read_header(&info_, TRUE);
  scan_start_ = size - info_.src->bytes_in_buffer;
  info_.out_color_space = JCS_RGB;
  const J_COLOR_SPACE stored = info_.jpeg_color_space;
  const bool has_dct = frame_marker_ != 0 && frame_marker_ % 4 != 3;
  return has_dct && info_.data_precision == 8 && (stored == JCS_YCbCr || stored == JCS_GRAYSCALE || stored == JCS_RGB);
}

bool JpegDecoder::open_baseline() {
  if (frame_marker_ != kBaselineFrame && frame_marker_ != kExtendedFrame) return false;
  if (!baseline_) baseline_ = std::make_unique<Baseline>();
  BaselineFrame& frame = baseline_->frame;
  frame.source = {data_, size_, scan_start_, static_cast<int>(info_.restart_interval)};
  return describe(info_, frame) && baseline_->decoder.open(frame);
}

// Cameras and phones put previews, videos and padding after it.
bool JpegDecoder::has_end_marker() const {
  for (size_t at = size_; at >= scan_start_ + 2; --at)
    if (data_[at - 1] == 0xD9 && data_[at - 2] == 0xFF) return true;
  return false;
}

bool JpegDecoder::decode(const Rect& region, Scratch& memory, View& pixels, const BandSink& sink) {
  if (open_baseline()) return baseline_->decoder.decode(region, factor_, !has_end_marker(), memory, pixels, sink);
  if (!decode_with_libjpeg(region, memory, pixels)) return false;
  if (sink) sink(pixels);
  return true;
}

bool JpegDecoder::decode_with_libjpeg(const Rect& region, Scratch& memory, View& pixels) {
  if (setjmp(escape_)) return false;
  info_.scale_num = 1, info_.scale_denom = factor_;
  jpeg_start_decompress(&info_);
  const Size whole = size();
  // Without its end marker a file may be cut short below the region. A file of several scans has been read
  // whole by now, and its block smoothing looks further than the margin.
  if (has_end_marker() && factor_ == 1 && !jpeg_has_multiple_scans(&info_)) {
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
