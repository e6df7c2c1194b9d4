#include <nanobind/stl/array.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "bindings.h"
#include "image/blend.h"
#include "image/edit_job.h"
#include "random.h"
#include "strided_copy.h"

namespace feedline {
namespace {

using namespace nb::literals;
template <typename Item>
using Rgb = Array<Item, nb::shape<-1, -1, 3>>;

// A change, its amounts, and the colour of what a warp uncovers.
using GivenEdit = std::tuple<int, std::vector<double>, Colour>;
constexpr int kGaussianBlur = -1;

Gaussian gaussian_of(double size, double sigma) {
  require(size >= 1 && size <= 1 << 13 && std::fmod(size, 2) == 1 && sigma > 0, "not a blur");
  return {static_cast<int>(size), sigma};
}

EditJob::Step step_of(const GivenEdit& given) {
  const auto& [change, amounts, fill] = given;
  if (change == kGaussianBlur && amounts.size() == 4)
    return EditJob::Blur{gaussian_of(amounts[0], amounts[2]), gaussian_of(amounts[1], amounts[3])};
  require(0 <= change && change <= static_cast<int>(Edit::Change::kWarpBicubic) && amounts.size() <= 6, "not an edit");
  Edit edit{static_cast<Edit::Change>(change), {}};
  std::copy(amounts.begin(), amounts.end(), edit.amounts.begin());
  if (edit.change == Edit::Change::kHue || edit.change == Edit::Change::kWarpNearest)
    for (double amount : amounts) require(std::abs(amount) <= 1 << 16, "an amount is too large");
  return EditJob::FilledEdit{edit, fill};
}

// Owns a job, and keeps the arrays that it points into alive.
class BoundEditJob {
 public:
  BoundEditJob(std::vector<Rgb<const uint8_t>> sources, std::vector<Rgb<uint8_t>> targets,
               const std::vector<std::vector<GivenEdit>>& edits)
      : sources_(std::move(sources)), targets_(std::move(targets)) {
    require(sources_.size() == targets_.size() && sources_.size() == edits.size(), "each image needs a target and edits");
    for (size_t i = 0; i < edits.size(); ++i) {
      const size_t height = sources_[i].shape(0), width = sources_[i].shape(1);
      require(height > 0 && width > 0 && height <= 1 << 13 && width <= 1 << 13, "an image side must be 1 to 2**13");
      require(targets_[i].shape(0) == height && targets_[i].shape(1) == width, "a target has the wrong size");
      EditJob::Image& image = job_.images.emplace_back();
      image.canvas = {sources_[i].data(), targets_[i].data(), static_cast<int>(width), static_cast<int>(height)};
      for (const GivenEdit& edit : edits[i]) image.steps.push_back(step_of(edit));
    }
  }

  void run() {
    nb::gil_scoped_release released;
    job_.run();
  }

  bool out_of_memory() const { return job_.out_of_memory; }

 private:
  std::vector<Rgb<const uint8_t>> sources_;
  std::vector<Rgb<uint8_t>> targets_;
  EditJob job_;
};

void copy_arrays(const std::vector<std::tuple<nb::ndarray<nb::device::cpu>, nb::ndarray<nb::ro, nb::device::cpu>>>& pairs) {
  std::vector<StridedCopy> copies;
  for (const auto& [target, source] : pairs) {
    require(target.dtype() == source.dtype() && target.ndim() == source.ndim() && target.size(), "the arrays differ");
    const ptrdiff_t item = target.itemsize();
    std::vector<StridedCopy::Axis> axes;
    for (size_t axis = 0; axis < target.ndim(); ++axis) {
      require(target.shape(axis) == source.shape(axis), "the shapes differ");
      const ptrdiff_t length = target.shape(axis), to = target.stride(axis), from = source.stride(axis);
      axes.push_back({length, to * item, from * item});
    }
    copies.emplace_back(target.data(), source.data(), item, std::move(axes));
  }
  nb::gil_scoped_release released;
  for (const StridedCopy& copy : copies) copy.run();
}

// Each of `runs` is a generator's counter, and how many of its next values to write.
void fill_randoms(const std::vector<std::tuple<uint64_t, size_t>>& runs, const Array<double, nb::ndim<1>>& target) {
  size_t left = target.size();
  for (const auto& [counter, count] : runs) {
    require(count <= left, "the target is too short");
    left -= count;
  }
  double* out = target.data();
  nb::gil_scoped_release released;
  for (const auto& [counter, count] : runs) {
    Rng rng(counter);
    for (size_t i = 0; i < count; ++i) *out++ = rng.random();
  }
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
  nb::class_<BoundEditJob>(module, "EditJob")
      .def(nb::init<std::vector<Rgb<const uint8_t>>, std::vector<Rgb<uint8_t>>, const std::vector<std::vector<GivenEdit>>&>(),
           "sources"_a, "targets"_a.noconvert(), "edits"_a)
      .def("run", &BoundEditJob::run)
      .def("out_of_memory", &BoundEditJob::out_of_memory);
  module.def("copy_arrays", copy_arrays, "pairs"_a.noconvert());
  module.def("fill_randoms", fill_randoms, "runs"_a, "target"_a.noconvert());
  module.def("blend_rows", blend_rows<float>, "rows"_a.noconvert(), "partners"_a, "weights"_a, "target"_a.noconvert());
  module.def("blend_rows", blend_rows<uint8_t>, "rows"_a.noconvert(), "partners"_a, "weights"_a,
             "target"_a.noconvert());
}

}  // namespace feedline
