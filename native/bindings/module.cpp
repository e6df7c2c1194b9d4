#include <csetjmp>

#include "bindings.h"
#include "cpu.h"
#include "jpeg/jpeg_decoder.h"

#define FEEDLINE_QUOTE(text) #text
#define FEEDLINE_TEXT(macro) FEEDLINE_QUOTE(macro)

namespace {

// False if the loader bound our calls to a libjpeg of another ABI, which was in the process before us.
bool libjpeg_accepts_us() {
  std::jmp_buf escape;
  jpeg_error_mgr errors;
  jpeg_decompress_struct info{};
  info.err = jpeg_std_error(&errors);
  info.client_data = &escape;
  errors.error_exit = [](j_common_ptr failed) { std::longjmp(*static_cast<std::jmp_buf*>(failed->client_data), 1); };
  if (setjmp(escape)) return false;
  jpeg_create_decompress(&info);
  jpeg_destroy_decompress(&info);
  return true;
}

}  // namespace

NB_MODULE(_native, module) {
  // A loader that is alive at exit holds kernel objects, which is no leak worth a report.
  nb::set_leak_warnings(false);
  module.attr("jpeg_version") = FEEDLINE_TEXT(LIBJPEG_TURBO_VERSION);
  module.attr("jpeg_clashes") = !libjpeg_accepts_us();
  module.def("simd", [] { return feedline::use_avx2() ? "avx2" : feedline::use_neon() ? "neon" : "portable"; });
  module.def("allow_simd", feedline::allow_simd);
  feedline::bind_keys(module);
  feedline::bind_files(module);
  feedline::bind_images(module);
  feedline::bind_audio(module);
  feedline::bind_edits(module);
  feedline::bind_deferred(module);
  feedline::bind_records(module);
  feedline::bind_small_rows(module);
  feedline::bind_row_stack(module);
}
