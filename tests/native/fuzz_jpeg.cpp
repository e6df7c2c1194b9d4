// A libFuzzer target for the JPEG decoder and its index; scripts/fuzz-jpeg runs it. Whatever the bytes are:
// - a region that we decode is that of libjpeg-turbo's full decode,
// - neither the index nor the instruction set changes the outcome,
// - and an index full of nonsense causes no bad access.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <vector>

#include "cpu.h"
#include "jpeg/block_index.h"
#include "jpeg/jpeg_decoder.h"
#include "random.h"

#define CHECK(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort()

using namespace feedline;

namespace {

using Pixels = std::vector<uint8_t>;
constexpr int64_t kMostPixels = 1 << 17;

// Empty if libjpeg-turbo gives up. It carries on after a warning, as it does for Pillow.
void decode_with_libjpeg(const uint8_t* data, size_t size, int factor, Pixels& pixels) {
  static std::jmp_buf escape;
  static jpeg_decompress_struct info;
  jpeg_error_mgr errors;
  info.err = jpeg_std_error(&errors);
  errors.error_exit = [](j_common_ptr) { std::longjmp(escape, 1); };
  errors.emit_message = [](j_common_ptr, int) {};
  jpeg_create_decompress(&info);
  if (setjmp(escape) == 0) {
    jpeg_mem_src(&info, data, size);
    jpeg_read_header(&info, TRUE);
    info.out_color_space = JCS_RGB, info.scale_num = 1, info.scale_denom = factor;
    jpeg_start_decompress(&info);
    pixels.resize(size_t{3} * info.output_width * info.output_height);
    while (info.output_scanline < info.output_height) {
      JSAMPROW row = &pixels[size_t{3} * info.output_width * info.output_scanline];
      jpeg_read_scanlines(&info, &row, 1);
    }
  } else {
    pixels.clear();
  }
  jpeg_destroy_decompress(&info);
}

void append(const View& view, Pixels& pixels) {
  for (int y = view.rect.y; y < view.rect.bottom(); ++y)
    pixels.insert(pixels.end(), view.at(view.rect.x, y), view.at(view.rect.right(), y));
}

JpegDecoder decoder;

std::optional<Pixels> decode(const uint8_t* data, size_t size, int factor, const Rect& region, bool in_bands) {
  CHECK(decoder.open(data, size));
  decoder.reduce(factor);
  Scratch memory;
  View view;
  Pixels pixels;
  const BandSink sink = in_bands ? [&](const View& band) { append(band, pixels); } : BandSink{};
  if (!decoder.decode(region, memory, view, sink)) return {};
  if (!in_bands) append(view, pixels);
  return pixels;
}

}  // namespace

// Returns how many regions were decoded and compared.
int check_jpeg(const uint8_t* data, size_t size) {
  if (!decoder.open(data, size) || decoder.size().pixels() > kMostPixels) return 0;
  uint64_t key = size;
  for (size_t at = 0; at < size; at += 7) key = key * 31 + data[at];
  Rng rng(key);
  const auto below = [&](int64_t count) { return static_cast<int>(rng.below(count)); };
  const int factor = below(2) ? 1 : 2 << below(3);
  decoder.reduce(factor);
  const Size whole = decoder.size();
  Pixels reference;
  decode_with_libjpeg(data, size, factor, reference);

  // Just large enough for this file, so that the sanitizer sees a mark that is out of place.
  const size_t room = sizeof(BlockIndex) + size / 50;
  const std::unique_ptr<void, void (*)(void*)> memory(std::aligned_alloc(64, (room + 63) / 64 * 64), std::free);
  auto* bytes = static_cast<uint8_t*>(memory.get());
  std::fill_n(bytes, room, 0);
  BlockIndex* index = BlockIndex::create(bytes, room);

  int compared = 0;
  Rect region;
  for (int round = 0; round < 3; ++round) {
    region.x = below(whole.width), region.y = below(whole.height);
    region.width = 1 + below(whole.width - region.x), region.height = 1 + below(whole.height - region.y);
    use_index(nullptr), allow_simd(below(4));
    const auto plain = decode(data, size, factor, region, false);
    use_index(index), allow_simd(true);
    CHECK(decode(data, size, factor, region, below(2)) == plain);
    if (!plain || reference.empty()) continue;
    Pixels expected;
    append(View{reference.data(), nullptr, whole.width * 3, 3, {0, 0, whole.width, whole.height}}.part(region), expected);
    CHECK(*plain == expected);
    ++compared;
  }

  // The marks follow the 40 bytes that begin an entry.
  if (const size_t used = index->usage().bytes) {
    for (int count = 0; count < 24; ++count) bytes[sizeof(BlockIndex) + used - 1 - below(used - 40)] = below(256);
    decode(data, size, factor, region, false);
  }
  use_index(nullptr);
  return compared;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  check_jpeg(data, size);
  return 0;
}
