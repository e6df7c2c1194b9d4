#include <sys/stat.h>

#include <cerrno>
#include <cstdint>
#include <string>

#include "bindings.h"
#include "jpeg/complaint.h"

namespace feedline {
namespace {

// Name i is names[edges[i]:edges[i + 1]], under `root` unless it is absolute. A failure gives minus its errno.
void file_sizes(const nb::bytes& root, const Array<const uint8_t, nb::ndim<1>>& names,
                const Array<const int64_t, nb::ndim<1>>& edges, const Array<int64_t, nb::ndim<1>>& sizes) {
  require(edges.size() == sizes.size() + 1, "there must be one more edge than there are files");
  const std::string prefix(root.c_str(), root.size());
  const auto* text = reinterpret_cast<const char*>(names.data());
  nb::gil_scoped_release released;
  std::string path;
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t begin = edges.data()[i], end = edges.data()[i + 1];
    require(0 <= begin && begin <= end && static_cast<size_t>(end) <= names.size(), "a name lies outside the text");
    path.assign(begin < end && text[begin] == '/' ? "" : prefix).append(text + begin, text + end);
    struct stat status;
    if (path.find('\0') != std::string::npos) {
      sizes.data()[i] = -ENOENT;
    } else {
      sizes.data()[i] = stat(path.c_str(), &status) == 0 ? status.st_size : -errno;
    }
  }
}

nb::bytes complaint_about(const nb::bytes& file) {
  const std::string_view data(file.c_str(), file.size());
  std::string complaint;
  {
    nb::gil_scoped_release released;
    complaint = jpeg_complaint(data);
  }
  return nb::bytes(complaint.c_str());
}

}  // namespace

void bind_files(nb::module_& module) {
  module.def("file_sizes", file_sizes);
  module.def("jpeg_complaint", complaint_about);
}

}  // namespace feedline
