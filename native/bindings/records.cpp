#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "bindings.h"
#include "records/examples.h"
#include "records/lines.h"

namespace feedline {
namespace {

using Spans = Array<const int64_t, nb::shape<-1, 3>>;

using Buffer = Array<const uint8_t, nb::ndim<1>>;

std::string_view view(const Buffer& data) { return {reinterpret_cast<const char*>(data.data()), data.size()}; }
std::string_view view(const nb::bytes& data) { return {data.c_str(), data.size()}; }

template <typename T>
nb::object to_numpy(std::vector<T>&& values) {
  auto* kept = new std::vector<T>(std::move(values));
  kept->reserve(1);
  const nb::capsule owner(kept, [](void* pointer) noexcept { delete static_cast<std::vector<T>*>(pointer); });
  return nb::cast(nb::ndarray<nb::numpy, T>(kept->data(), {kept->size()}, owner));
}

size_t total_length(const Spans& spans, size_t size) {
  size_t total = 0;
  for (size_t i = 0; i < spans.shape(0); ++i) {
    require(0 <= spans(i, 0) && spans(i, 0) <= spans(i, 1) && size_t(spans(i, 1)) <= size, "a span is out of range");
    total += spans(i, 1) - spans(i, 0);
  }
  return total;
}

nb::bytes uninitialized(size_t size) {
  PyObject* made = PyBytes_FromStringAndSize(nullptr, size);
  if (!made) throw nb::python_error();
  return nb::steal<nb::bytes>(made);
}

nb::tuple lines_of(const nb::bytes& data, bool final, int delimiter, bool lone_cr, const nb::bytes& blank) {
  const std::string_view text = view(data);
  const LineRules rules{delimiter, lone_cr, view(blank)};
  Lines found;
  {
    nb::gil_scoped_release released;
    found = cut_lines(text, final, rules);
  }
  return nb::make_tuple(to_numpy(std::move(found.spans)), found.used, found.lines, found.misquoted);
}

nb::bytes join_lines(const Buffer& data, const Spans& spans) {
  nb::bytes joined = uninitialized(total_length(spans, data.size()) + spans.shape(0));
  char* out = PyBytes_AsString(joined.ptr());
  for (size_t i = 0; i < spans.shape(0); ++i) {
    *out++ = '\n';
    std::memcpy(out, data.data() + spans(i, 0), spans(i, 1) - spans(i, 0));
    out += spans(i, 1) - spans(i, 0);
  }
  return joined;
}

// Returns 0, an errno, or -1 at the end of the file.
int read_fully(int descriptor, char* out, int64_t begin, int64_t end) {
  while (begin < end) {
    const ssize_t got = pread(descriptor, out, std::min<int64_t>(end - begin, 1 << 30), begin);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) return got ? errno : -1;
    out += got;
    begin += got;
  }
  return 0;
}

// Returns false if the file ends too soon.
bool read_spans(int descriptor, size_t size, const Spans& spans, const Array<uint8_t, nb::ndim<1>>& target) {
  require(total_length(spans, size) == target.size(), "the target has the wrong size");
  char* out = reinterpret_cast<char*>(target.data());
  int failure = 0;
  {
    nb::gil_scoped_release released;
    // Neighbours share a call, since a call costs as much as copying this many bytes.
    constexpr int64_t kGap = 4096, kRun = 1 << 18;
    std::vector<char> run;
    for (size_t i = 0, next; i < spans.shape(0) && !failure; i = next) {
      const int64_t begin = spans(i, 0);
      int64_t end = spans(i, 1);
      for (next = i + 1; next < spans.shape(0); end = spans(next++, 1)) {
        if (spans(next, 0) < end || spans(next, 0) > end + kGap || spans(next, 1) > begin + kRun) break;
      }
      if (next == i + 1) {
        failure = read_fully(descriptor, out, begin, end);
        out += end - begin;
        continue;
      }
      run.resize(kRun);
      failure = read_fully(descriptor, run.data(), begin, end);
      for (size_t k = i; k < next; ++k) {
        out = std::copy_n(run.data() + (spans(k, 0) - begin), spans(k, 1) - spans(k, 0), out);
      }
    }
  }
  if (failure > 0) {
    errno = failure;
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  return !failure;
}

nb::object read_examples(const Buffer& data, const Spans& spans, const std::vector<std::string>& names,
                         const std::vector<int>& kinds, bool lend, nb::object on_others) {
  require(names.size() == kinds.size(), "each name needs a kind");
  total_length(spans, data.size());
  const std::string_view frames = view(data);
  std::vector<FeatureColumn> columns;
  for (size_t i = 0; i < names.size(); ++i) {
    columns.push_back({names[i], FeatureColumn::Kind(kinds[i]), lend ? frames.data() : nullptr, {}, {}, {}});
  }
  bool usual = true;
  int64_t with_others = -1;
  {
    nb::gil_scoped_release released;
    ExampleReader reader(columns);
    for (size_t i = 0; i < spans.shape(0) && usual; ++i) {
      usual = reader.add(frames.substr(spans(i, 0), spans(i, 1) - spans(i, 0)));
      // Growing by doubling would copy large values again and again.
      if (i) continue;
      for (auto& column : columns) {
        column.values.reserve(std::min(frames.size(), 2 * column.values.size() * spans.shape(0)));
      }
    }
    with_others = reader.first_with_others();
  }
  if (!usual) return nb::none();
  if (with_others >= 0 && !on_others.is_none()) on_others(with_others);
  nb::list result;
  for (auto& column : columns) {
    result.append(nb::make_tuple(to_numpy(std::move(column.counts)), to_numpy(std::move(column.lengths)),
                                 to_numpy(std::move(column.values))));
  }
  return result;
}

}  // namespace

void bind_records(nb::module_& module) {
  module.def("cut_lines", lines_of);
  module.def("join_lines", join_lines);
  module.def("read_spans", read_spans);
  module.def("cut_frames", [](const nb::bytes& data) { return to_numpy(cut_frames(view(data))); });
  module.def("read_examples", read_examples, nb::arg("data"), nb::arg("spans"), nb::arg("names"), nb::arg("kinds"),
             nb::arg("lend"), nb::arg("on_others") = nb::none());
}

}  // namespace feedline
