#include "image/image_job.h"

#include <algorithm>
#include <cstdio>
#include <new>

#include "jpeg/jpeg_decoder.h"
#include "random.h"
#include "image/renderer.h"

namespace feedline {
namespace {

bool read_file(const std::string& path, Scratch& memory, size_t& bytes) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) return false;
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  if (std::fseek(file.get(), 0, SEEK_END) != 0) return false;
  const long size = std::ftell(file.get());
  if (size <= 0 || size > (1L << 30) || std::fseek(file.get(), 0, SEEK_SET) != 0) return false;
  bytes = static_cast<size_t>(size);
  return std::fread(memory.reserve(bytes), 1, bytes, file.get()) == bytes;
}

bool is_oversized(const std::vector<Move>& moves) {
  for (const Move& move : moves)
    if (move.kind == Move::Kind::kResize) return reduction(move.input, move.output) > 1;
  return false;
}

void shrink_crop(JpegDecoder& decoder, Move& crop, Move& resize) {
  const int factor = reduction(crop.output, resize.output);
  decoder.reduce(factor);
  crop.input = decoder.size();
  crop.x /= factor, crop.y /= factor;
  resize.input = crop.output = {crop.output.width / factor, crop.output.height / factor};
}

}  // namespace

struct ImageJob::Workspace {
  JpegDecoder decoder;
  Renderer renderer;
  Scratch file, decoded;
  std::vector<Move> moves;
};

void ImageJob::run() {
  thread_local Workspace workspace;
  // Tiny images are taken several at a time, or the threads would fight over the counter.
  const size_t grain = !inputs.empty() && inputs[0].size.width && inputs[0].size.pixels() <= 64 * 64 ? 16 : 1;
  for (size_t begin; (begin = next_.fetch_add(grain, std::memory_order_relaxed)) < inputs.size();) {
    for (size_t i = begin; i < std::min(begin + grain, inputs.size()); ++i) {
      try {
        results[i].done = process(i, workspace);
      } catch (const std::bad_alloc&) {
        results[i].done = false;
      }
    }
  }
}

bool ImageJob::process(size_t index, Workspace& workspace) {
  const ImageInput& input = inputs[index];
  const bool encoded = input.size.width == 0;
  Size size = input.size;
  if (encoded) {
    size_t bytes = input.bytes;
    if (!input.path.empty() && !read_file(input.path, workspace.file, bytes)) return false;
    if (!workspace.decoder.open(input.path.empty() ? input.data : workspace.file.data(), bytes)) return false;
    if (workspace.decoder.size().pixels() > max_pixels) return false;
    if (min_size) workspace.decoder.reduce(reduction(workspace.decoder.size(), {min_size, min_size}));
    size = workspace.decoder.size();
  }

  std::vector<Move>& moves = workspace.moves;
  moves.clear();
  for (size_t i = 0; i < operators.size(); ++i) {
    const auto& fill = operators[i].fill;
    if (channels != 3 && (fill[0] != fill[1] || fill[0] != fill[2])) return false;
    if (!resolve(operators[i], combine(salts[i], keys[index]), size, moves)) return false;
  }
  if (target && !(size == target_size)) return false;
  if (encoded && draft) shrink_crop(workspace.decoder, moves[0], moves[1]);
  const bool mirror = !moves.empty() && moves.back().kind == Move::Kind::kFlipX;
  if (mirror) moves.pop_back();

  Renderer& renderer = workspace.renderer;
  const Rect region = renderer.prepare(moves, size);
  View pixels;
  if (!encoded) {
    const Rect whole{0, 0, input.size.width, input.size.height};
    const View stored{input.data, input.data + input.bytes, ptrdiff_t{whole.width} * channels, channels, whole};
    pixels = renderer.render(moves, stored.part(region));
  } else if (!renderer.render(moves, region, workspace.decoder, workspace.decoded, pixels)) {
    return false;
  }

  ImageResult& result = results[index];
  const size_t bytes = static_cast<size_t>(size.pixels()) * channels * table.item_size;
  if (!target) result.memory.reset(new uint8_t[bytes]);
  result.size = size;
  if (encoded) result.decoded_pixels = int64_t{region.width} * region.height, result.oversized = is_oversized(moves);
  write_pixels(pixels, mirror, table, target ? target + index * bytes : result.memory.get());
  return true;
}

}  // namespace feedline
