#include "image/edits.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "bindings.h"
#include "image/blend.h"

namespace feedline {
namespace {

using namespace nb::literals;
template <typename Item>
using Rgb = Array<Item, nb::shape<-1, -1, 3>>;

// Each of `rows` is the number of an image, a change, and its amounts.
void edit_images(const std::vector<Rgb<const uint8_t>>& sources, const std::vector<Rgb<uint8_t>>& targets,
                 const std::vector<std::tuple<size_t, int, std::vector<double>>>& rows, Colour fill) {
  require(sources.size() == targets.size(), "each image needs a target");
  std::vector<Canvas> canvases;
  for (size_t i = 0; i < sources.size(); ++i) {
    const size_t height = sources[i].shape(0), width = sources[i].shape(1);
    require(height > 0 && width > 0 && height <= 1 << 13 && width <= 1 << 13, "an image side must be 1 to 2**13");
    require(targets[i].shape(0) == height && targets[i].shape(1) == width, "a target has the wrong size");
    canvases.push_back({sources[i].data(), targets[i].data(), static_cast<int>(width), static_cast<int>(height)});
  }
  std::vector<std::vector<Edit>> edits(sources.size());
  for (const auto& [image, change, amounts] : rows) {
    require(image < edits.size() && amounts.size() <= 6, "not an edit");
    require(0 <= change && change <= static_cast<int>(Edit::Change::kWarpBilinear), "not a change");
    Edit& edit = edits[image].emplace_back(Edit{static_cast<Edit::Change>(change), {}});
    std::copy(amounts.begin(), amounts.end(), edit.amounts.begin());
    if (edit.change == Edit::Change::kHue || edit.change == Edit::Change::kWarpNearest)
      for (double amount : amounts) require(std::abs(amount) <= 1 << 16, "an amount is too large");
  }
  nb::gil_scoped_release released;
  std::vector<uint8_t> scratch;
  for (size_t i = 0; i < canvases.size(); ++i) run_edits(canvases[i], edits[i], fill, scratch);
}

template <typename Item>
void blend_rows(const Array<const Item, nb::ndim<2>>& rows, const std::vector<size_t>& partners,
                const std::vector<float>& weights, const Array<Item, nb::ndim<2>>& target) {
  const size_t count = rows.shape(0), length = rows.shape(1);
  require(partners.size() == count && weights.size() == count && target.size() == rows.size(), "sizes differ");
  for (size_t i = 0; i < count; ++i) require(partners[i] < count && 0 <= weights[i] && weights[i] <= 1, "not a blend");
  const Item* in = rows.data();
  Item* out = target.data();
  nb::gil_scoped_release released;
  for (size_t i = 0; i < count; ++i)
    blend(in + i * length, in + partners[i] * length, weights[i], out + i * length, length);
}

}  // namespace

void bind_edits(nb::module_& module) {
  module.def("edit_images", edit_images, "sources"_a, "targets"_a.noconvert(), "rows"_a, "fill"_a);
  module.def("blend_rows", blend_rows<float>, "rows"_a.noconvert(), "partners"_a, "weights"_a, "target"_a.noconvert());
  module.def("blend_rows", blend_rows<uint8_t>, "rows"_a.noconvert(), "partners"_a, "weights"_a,
             "target"_a.noconvert());
}

}  // namespace feedline
