#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "image/image_job.h"
#include "jpeg/host_index.h"

namespace feedline {
namespace {

using namespace nb::literals;
using Bytes = Array<const uint8_t>;

Size size_of(size_t height, size_t width) {
  require(height > 0 && width > 0 && height <= 1 << 28 && width <= 1 << 28, "an image side must be 1 to 2**28");
  return {static_cast<int>(width), static_cast<int>(height)};
}

// Owns a job, and keeps the arrays that it points into alive.
class BoundJob {
 public:
  BoundJob(std::vector<Operator> operators, std::vector<uint64_t> salts, const Array<const uint64_t, nb::ndim<1>>& keys,
           int channels, const std::optional<Bytes>& table, bool planar, int64_t max_pixels) {
    require(operators.size() == salts.size() && channels > 0, "each operator needs a salt");
    job_.operators = std::move(operators);
    job_.salts = std::move(salts);
    job_.keys.assign(keys.data(), keys.data() + keys.size());
    job_.results.resize(keys.size());
    job_.channels = channels;
    job_.max_pixels = max_pixels;
    job_.table.planar = planar;
    if (table) {
      const size_t item = table->size() / (256 * channels);
      require((item == 1 || item == 2 || item == 4 || item == 8) && table->size() == item * 256 * channels,
              "a table needs 256 items for each channel");
      job_.table.values = keep(*table);
      job_.table.item_size = static_cast<int>(item);
    }
  }

  void reduce(int min_size, bool draft) {
    const bool crops = !job_.operators.empty() && job_.operators[0].kind == Operator::Kind::kRandomResizedCrop;
    require(min_size >= 0 && (!draft || (crops && !min_size)), "a draft needs a random resized crop, and no min_size");
    job_.min_size = min_size;
    job_.draft = draft;
  }

  void add_paths(const std::vector<nb::bytes>& paths) {
    require(job_.channels == 3, "decoding gives three channels");
    for (const nb::bytes& path : paths) job_.inputs.push_back({std::string(path.c_str(), path.size()), nullptr, 0, {}});
  }

  // A 1-D array is an encoded image, a 3-D one is pixels, and a 4-D one is a stack of images.
  void add_arrays(const std::vector<Bytes>& arrays) {
    for (const Bytes& array : arrays) {
      const size_t rank = array.ndim();
      const uint8_t* data = keep(array);
      if (rank == 1 && job_.channels == 3) {
        job_.inputs.push_back({{}, data, array.size(), {}});
        continue;
      }
      require((rank == 3 || rank == 4) && array.shape(rank - 1) == static_cast<size_t>(job_.channels), "not an image");
      const Size size = size_of(array.shape(rank - 3), array.shape(rank - 2));
      for (size_t at = 0; at < array.size(); at += size.pixels() * job_.channels)
        job_.inputs.push_back({{}, data + at, array.size() - at, size});
    }
  }

  void write_to(const Array<uint8_t>& target, size_t height, size_t width) {
    job_.target_size = size_of(height, width);
    require(target.size() == job_.keys.size() * height * width * job_.channels * job_.table.item_size,
            "the target has the wrong size");
    job_.target = target.data();
    job_.table.past_cache = target.size() >= 16 << 20;
    target_ = target;
  }

  void run() {
    require(job_.inputs.size() == job_.keys.size(), "each image needs a key");
    nb::gil_scoped_release released;
    job_.run();
  }

  std::vector<size_t> undone() const {
    std::vector<size_t> rows;
    for (size_t i = 0; i < job_.results.size(); ++i)
      if (!job_.results[i].done) rows.push_back(i);
    return rows;
  }

  // In all, and in the images that could have been decoded at a reduced size.
  std::array<int64_t, 2> decoded_pixels() const {
    std::array<int64_t, 2> sums{};
    for (const ImageResult& result : job_.results) sums[0] += result.decoded_pixels, sums[1] += result.decoded_pixels * result.oversized;
    return sums;
  }

  // The bytes of one result, shaped (height, width, bytes per pixel) whatever its layout.
  nb::ndarray<nb::numpy, uint8_t> release(size_t row) {
    require(row < job_.results.size() && job_.results[row].memory, "this row has no result");
    ImageResult& result = job_.results[row];
    uint8_t* data = result.memory.release();
    nb::capsule owner(data, [](void* memory) noexcept { delete[] static_cast<uint8_t*>(memory); });
    const size_t height = result.size.height, width = result.size.width, depth = job_.channels * job_.table.item_size;
    return {data, {height, width, depth}, owner};
  }

 private:
  const uint8_t* keep(const Bytes& array) { return kept_.emplace_back(array).data(); }

  ImageJob job_;
  std::vector<Bytes> kept_;
  Array<uint8_t> target_;
};

void make_operator(Operator* self, int kind, int x, int y, int width, int height, int filter,
                   std::array<int, 4> padding, int border, std::array<uint8_t, 3> fill, bool pad_if_needed,
                   bool round_to_even, std::array<double, 2> scale, std::array<double, 2> ratio, int attempts,
                   double probability) {
  for (int length : {x, y, width, height, padding[0], padding[1], padding[2], padding[3]})
    require(0 <= length && length <= 1 << 24, "a length must be 0 to 2**24");
  new (self) Operator{static_cast<Operator::Kind>(kind), x, y, width, height, static_cast<Filter>(filter), padding,
                      static_cast<Border>(border), fill, pad_if_needed, round_to_even, scale, ratio, attempts, probability};
}

nb::dict jpeg_index_usage() {
  const BlockIndex::Usage usage = current_index() ? current_index()->usage() : BlockIndex::Usage{};
  nb::dict facts;
  facts["budget"] = usage.budget, facts["bytes"] = usage.bytes, facts["files"] = usage.files;
  return facts;
}

}  // namespace

void bind_images(nb::module_& module) {
  module.def("open_jpeg_index", [](size_t budget) { use_index(host_index(budget)); });
  module.def("jpeg_index_usage", jpeg_index_usage);
  nb::class_<Operator>(module, "Operator")
      .def("__init__", make_operator, "kind"_a, "x"_a, "y"_a, "width"_a, "height"_a, "filter"_a, "padding"_a, "border"_a,
           "fill"_a, "pad_if_needed"_a, "round_to_even"_a, "scale"_a, "ratio"_a, "attempts"_a, "probability"_a);
  nb::class_<BoundJob>(module, "ImageJob")
      .def(nb::init<std::vector<Operator>, std::vector<uint64_t>, const Array<const uint64_t, nb::ndim<1>>&, int,
                    const std::optional<Bytes>&, bool, int64_t>(),
           "operators"_a, "salts"_a, "keys"_a, "channels"_a, "table"_a.none(), "planar"_a, "max_pixels"_a)
      .def("reduce", &BoundJob::reduce, "min_size"_a, "draft"_a)
      .def("add_paths", &BoundJob::add_paths)
      .def("add_arrays", &BoundJob::add_arrays)
      .def("write_to", &BoundJob::write_to, "target"_a.noconvert(), "height"_a, "width"_a)
      .def("run", &BoundJob::run)
      .def("undone", &BoundJob::undone)
      .def("decoded_pixels", &BoundJob::decoded_pixels)
      .def("release", &BoundJob::release);
}

}  // namespace feedline
