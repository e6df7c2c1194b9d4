#include "bindings.h"
#include "cpu.h"
#include "jpeg/jpeg_decoder.h"

#define FEEDLINE_QUOTE(text) #text
#define FEEDLINE_TEXT(macro) FEEDLINE_QUOTE(macro)

NB_MODULE(_native, module) {
  // A loader that is alive at exit holds kernel objects, which is no leak worth a report.
  nb::set_leak_warnings(false);
  module.attr("jpeg_version") = FEEDLINE_TEXT(LIBJPEG_TURBO_VERSION);
  module.def("simd", [] { return feedline::use_avx2() ? "avx2" : "portable"; });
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
