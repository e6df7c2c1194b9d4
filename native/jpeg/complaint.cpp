#include "jpeg/complaint.h"

#include <csetjmp>
#include <cstdio>

#include <jpeglib.h>
// jerror.h needs the definitions above.
#include <jerror.h>

namespace feedline {
namespace {

struct Inspection {
  jpeg_decompress_struct info{};
  jpeg_error_mgr errors{};
  std::jmp_buf escape;
  char complaint[JMSG_LENGTH_MAX] = "";
};

[[noreturn]] void stop(j_common_ptr info) { std::longjmp(static_cast<Inspection*>(info->client_data)->escape, 1); }

void on_message(j_common_ptr info, int level) {
  const int code = info->err->msg_code;
  // These three tell of unusual headers, and not of damage.
  if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL) return;
  info->err->format_message(info, static_cast<Inspection*>(info->client_data)->complaint);
  stop(info);
}

void inspect(Inspection& state, const unsigned char* data, size_t size) {
  if (setjmp(state.escape)) return;
  jpeg_decompress_struct& info = state.info;
  jpeg_create_decompress(&info);
  jpeg_mem_src(&info, data, size);
  jpeg_read_header(&info, TRUE);
  // All the coded data is read at any scale.
  info.scale_num = 1, info.scale_denom = 8;
  jpeg_start_decompress(&info);
  const auto common = reinterpret_cast<j_common_ptr>(&info);
  const JSAMPARRAY row = info.mem->alloc_sarray(common, JPOOL_IMAGE, info.output_width * info.output_components, 1);
  while (info.output_scanline < info.output_height && jpeg_read_scanlines(&info, row, 1) > 0) {
  }
  jpeg_finish_decompress(&info);
}

}  // namespace

std::string jpeg_complaint(std::string_view file) {
  Inspection state;
  state.info.err = jpeg_std_error(&state.errors);
  state.errors.error_exit = stop;
  state.errors.emit_message = on_message;
  state.info.client_data = &state;
  inspect(state, reinterpret_cast<const unsigned char*>(file.data()), file.size());
  jpeg_destroy_decompress(&state.info);
  return state.complaint;
}

}  // namespace feedline
