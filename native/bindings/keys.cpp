#include <optional>

#include "bindings.h"
#include "permutation.h"

namespace feedline {
namespace {

using Words = Array<const uint64_t, nb::ndim<1>>;
using Target = Array<uint64_t, nb::ndim<1>>;

// An array of one element stands for that element at every index.
struct Repeated {
  Repeated(const Words& words, size_t count) : data(words.data()), step(words.size() == 1 ? 0 : 1) {
    require(words.size() == 1 || words.size() == count, "arrays of unequal length");
  }
  uint64_t operator[](size_t i) const { return data[i * step]; }

  const uint64_t* data;
  size_t step;
};

void combine_all(const Words& first, const Words& second, const Target& target) {
  const size_t count = target.size();
  const Repeated a(first, count), b(second, count);
  uint64_t* out = target.data();
  for (size_t i = 0; i < count; ++i) out[i] = combine(a[i], b[i]);
}

void permute_all(const Words& indices, const Words& sizes, const Words& keys, const Target& target) {
  const size_t count = target.size();
  const Repeated index(indices, count), size(sizes, count), key(keys, count);
  uint64_t* out = target.data();
  // Getting the GIL back from a busy thread takes milliseconds, more than a short call does.
  std::optional<nb::gil_scoped_release> released;
  if (count > 8192) released.emplace();
  Permutation permutation(1);
  for (size_t i = 0; i < count; ++i) {
    require(index[i] < size[i] && size[i] <= 1ull << 62, "an index lies outside its permutation");
    if (size[i] != permutation.size()) permutation = Permutation(size[i]);
    out[i] = permutation(index[i], key[i]);
  }
}

}  // namespace

void bind_keys(nb::module_& module) {
  module.def("combine", combine_all);
  module.def("permute", permute_all);
}

}  // namespace feedline
