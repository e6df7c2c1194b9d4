// Kernels for deferred images. An image is a bytes object of packed RGB with its (width, height).
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstring>

#include "bindings.h"
#include "deferred/moves.h"
#include "deferred/sound_jpeg.h"
#include "image/blur.h"
#include "image/colour.h"
#include "image/warp.h"

namespace feedline {
namespace {

using namespace nb::literals;
using Pair = std::array<int, 2>;
// The kind, a window's corner, a resize's filter, and the size afterwards.
using Moves = std::vector<std::tuple<int, int, int, int, Pair>>;

constexpr int kLongestSide = 1 << 14;
constexpr int kFarthestPoint = 32000;

const uint8_t* start_of(const nb::bytes& data) { return static_cast<const uint8_t*>(data.data()); }

Size size_of(Pair size) {
  for (int side : size) require(0 < side && side <= kLongestSide, "an image side must be 1 to 2**14");
  return {size[0], size[1]};
}

Canvas canvas_of(const nb::bytes& pixels, Pair size) {
  require(static_cast<int64_t>(pixels.size()) == 3 * size_of(size).pixels(), "the pixels do not have this size");
  return {start_of(pixels), nullptr, size[0], size[1]};
}

// A new image, which `fill` writes without the GIL.
template <typename Fill>
nb::bytes new_image(Size size, Fill fill) {
  PyObject* created = PyBytes_FromStringAndSize(nullptr, 3 * size.pixels());
  if (!created) throw nb::python_error();
  auto image = nb::steal<nb::bytes>(created);
  auto* target = reinterpret_cast<uint8_t*>(PyBytes_AsString(created));
  {
    nb::gil_scoped_release released;
    fill(target);
  }
  return image;
}

template <typename Kernel>
nb::bytes edited(const nb::bytes& pixels, Pair size, Pair output, Kernel kernel) {
  Canvas canvas = canvas_of(pixels, size);
  return new_image(size_of(output), [&](uint8_t* target) {
    canvas.target = target;
    kernel(canvas);
  });
}

// `length` is that of the JPEG in `source`, or 0 if it holds pixels.
Recording recording_of(const nb::bytes& source, size_t length, Pair size, const Moves& moves) {
  require(length <= source.size(), "the file is shorter than that");
  Recording recording{start_of(source), length ? length : canvas_of(source, size).bytes(), length > 0, size_of(size), {}};
  for (const auto& [kind, x, y, filter, next] : moves) {
    require(0 <= kind && kind <= static_cast<int>(Move::Kind::kFlipY), "not a move");
    require(0 <= filter && filter <= static_cast<int>(Filter::kLanczos), "not a filter");
    for (int place : {x, y}) require(-kFarthestPoint <= place && place <= kFarthestPoint, "a window is too far away");
    require(kind <= static_cast<int>(Move::Kind::kResize) || size_of(next) == recording.output(), "a flip keeps the size");
    recording.add(static_cast<Move::Kind>(kind), x, y, static_cast<Filter>(filter), size_of(next));
  }
  return recording;
}

std::optional<nb::bytes> render(const nb::bytes& source, size_t length, Pair size, const Moves& moves) {
  Recording recording = recording_of(source, length, size, moves);
  bool done = false;
  nb::bytes image = new_image(recording.output(), [&](uint8_t* target) { done = recording.render({}, target); });
  return done ? std::optional(image) : std::nullopt;
}

bool render_into(const nb::bytes& source, size_t length, Pair size, const Moves& moves, const nb::bytes& table,
                 bool planar, const Array<uint8_t>& target) {
  Recording recording = recording_of(source, length, size, moves);
  const size_t item = std::max<size_t>(table.size() / (3 * 256), 1);
  require(!table.size() || ((item == 1 || item == 2 || item == 4 || item == 8) && table.size() == item * 3 * 256),
          "a table needs 256 items for each channel");
  require(target.size() == 3 * item * recording.output().pixels(), "the target has the wrong size");
  PixelTable layout;
  layout.values = table.size() ? table.data() : nullptr, layout.item_size = static_cast<int>(item), layout.planar = planar;
  nb::gil_scoped_release released;
  return recording.render(layout, target.data());
}

void swap_axes(const Canvas& canvas) {
  constexpr int kBand = 32;  // rows of the source that stay in the cache together
  const size_t width = canvas.width, height = canvas.height;
  for (size_t top = 0; top < height; top += kBand)
    for (size_t x = 0; x < width; ++x)
      for (size_t y = top; y < std::min(top + kBand, height); ++y)
        std::memcpy(canvas.target + 3 * (x * height + y), canvas.source + 3 * (y * width + x), 3);
}

float factor_of(double factor) {
  require(std::abs(factor) <= kLargestFactor, "the factor is too large");
  return static_cast<float>(factor);
}

nb::bytes warp(const nb::bytes& pixels, Pair size, Pair output, std::array<double, 6> inverse, int degree, Colour fill) {
  for (double entry : inverse) require(std::abs(entry) <= kFarthestPoint, "the matrix is too large");
  const auto kernel = degree == 0 ? warp_nearest : degree == 1 ? warp_bilinear : warp_bicubic;
  return edited(pixels, size, output, [&](const Canvas& canvas) { kernel(canvas, {inverse, {output[0], output[1]}, fill}); });
}

nb::bytes map_levels(const nb::bytes& pixels, Pair size, const nb::bytes& table) {
  std::array<Levels, 3> levels;
  require(table.size() == sizeof levels, "a table needs 256 levels for each channel");
  std::memcpy(levels.data(), table.data(), sizeof levels);
  return edited(pixels, size, size, [&](const Canvas& canvas) { look_up(canvas, levels[0], levels[1], levels[2]); });
}

}  // namespace

void bind_deferred(nb::module_& module) {
  module.def("check_jpeg", [](const nb::bytes& data) {
    const SoundJpeg found = check_jpeg(start_of(data), data.size());
    return std::tuple(found.bytes, std::tuple(found.size.width, found.size.height));
  });
  module.def("read_jpeg_header", [](const nb::bytes& data) {
    const JpegHeader header = read_jpeg_header(start_of(data), data.size());
    nb::dict tables;
    for (const auto& table : header.quantization) tables[nb::int_(table.number)] = table.steps;
    return std::tuple(header.bytes, header.described, tables);
  });
  module.def("rgb_render", render);
  module.def("rgb_render_into", render_into, "source"_a, "length"_a, "size"_a, "moves"_a, "table"_a, "planar"_a,
             "target"_a.noconvert());
  module.def("rgb_warp", warp);
  module.def("rgb_map_levels", map_levels);
  module.def("rgb_swap_axes", [](const nb::bytes& pixels, Pair size) { return edited(pixels, size, size, swap_axes); });
  module.def("rgb_grey", [](const nb::bytes& pixels, Pair size) { return edited(pixels, size, size, to_grey); });
  module.def("rgb_smooth", [](const nb::bytes& pixels, Pair size) { return edited(pixels, size, size, smooth); });
  module.def("rgb_blur", [](const nb::bytes& pixels, Pair size, float across, float down) {
    for (float radius : {across, down}) require(0 <= radius && radius <= kLargestBlur, "the radius is out of range");
    return edited(pixels, size, size, [=](const Canvas& canvas) { gaussian_blur(canvas, across, down); });
  });
  module.def("rgb_shift_hue", [](const nb::bytes& pixels, Pair size, double share) {
    require(std::abs(share) <= 1, "the shift is more than a turn");
    return edited(pixels, size, size, [=](const Canvas& canvas) { shift_hue(canvas, share); });
  });
  module.def("rgb_blend", [](const nb::bytes& pixels, Pair size, const nb::bytes& base, double amount) {
    const uint8_t* other = canvas_of(base, size).source;
    const float factor = factor_of(amount);
    return edited(pixels, size, size, [=](const Canvas& canvas) { blend_with_image(canvas, other, factor); });
  });
  module.def("rgb_blend_with_level", [](const nb::bytes& pixels, Pair size, uint8_t level, double amount) {
    const float factor = factor_of(amount);
    return edited(pixels, size, size, [=](const Canvas& canvas) { blend_with_level(canvas, level, factor); });
  });
  module.def("rgb_mean_grey", [](const nb::bytes& pixels, Pair size) { return mean_grey(canvas_of(pixels, size)); });
  module.def("rgb_count_levels", [](const nb::bytes& pixels, Pair size) { return count_levels(canvas_of(pixels, size)); });
}

}  // namespace feedline
