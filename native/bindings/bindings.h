// The only part of native/ that knows Python.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

namespace nb = nanobind;

namespace feedline {

template <typename... Constraints>
using Array = nb::ndarray<Constraints..., nb::c_contig, nb::device::cpu>;

inline void require(bool condition, const char* message) {
  if (!condition) throw nb::value_error(message);
}

void bind_keys(nb::module_& module);
void bind_files(nb::module_& module);
void bind_images(nb::module_& module);
void bind_audio(nb::module_& module);
void bind_edits(nb::module_& module);
void bind_deferred(nb::module_& module);
void bind_records(nb::module_& module);
void bind_small_rows(nb::module_& module);
void bind_row_stack(nb::module_& module);

}  // namespace feedline
