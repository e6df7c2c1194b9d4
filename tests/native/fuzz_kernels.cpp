// Runs the edits, the blend and the record readers on odd sizes and damaged input, and checks what must always hold.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "image/blend.h"
#include "cpu.h"
#include "records/crc32c.h"
#include "image/edit_job.h"
#include "records/examples.h"
#include "records/lines.h"
#include "random.h"

#define CHECK(condition) \
  if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::exit(1)

using namespace feedline;

namespace {

Rng rng(7);

int below(int count) { return static_cast<int>(rng.below(count)); }

double within(double limit) { return limit * (below(2001) - 1000) / 1000; }

std::string noise(size_t size) {
  std::string bytes(size, 0);
  for (char& byte : bytes) byte = static_cast<char>(below(256));
  return bytes;
}

// A copy without a terminator or spare capacity, in which an overrun could hide.
struct Exact {
  explicit Exact(std::string_view text) : bytes(text.begin(), text.end()) {}
  operator std::string_view() const { return {bytes.data(), bytes.size()}; }
  std::vector<char> bytes;
};

Edit random_edit(int width, int height) {
  using Change = Edit::Change;
  Edit edit{static_cast<Change>(below(static_cast<int>(Change::kWarpBilinear) + 1)), {}};
  // The binding refuses more than 2**16 for these two.
  const bool bounded = edit.change == Change::kHue || edit.change == Change::kWarpNearest;
  const double limits[] = {1, 2, 300, bounded ? 65536 : 1e300};
  const double limit = limits[below(4)];
  for (double& amount : edit.amounts) amount = within(limit);
  if (edit.change >= Change::kWarpNearest && below(2))
    edit.amounts = {1 + within(0.3), within(0.3), within(width / 2.0), within(0.3), 1 + within(0.3), within(height / 2.0)};
  return edit;
}

bool try_edits() {
  const int width = 1 + below(below(3) ? 40 : 2), height = 1 + below(below(3) ? 24 : 2);
  const std::string levels = below(8) ? noise(3 * width * height) : std::string(3 * width * height, noise(1)[0]);
  const std::vector<uint8_t> source(levels.begin(), levels.end());
  const auto gaussian = [] { return Gaussian{1 + 2 * below(below(8) ? 6 : 60), std::pow(10.0, within(below(8) ? 1 : 200))}; };
  std::vector<EditJob::Step> steps;
  for (int count = below(4); count > 0; --count) {
    if (below(8)) {
      steps.push_back(EditJob::FilledEdit{random_edit(width, height), {1, 2, 3}});
    } else {
      steps.push_back(EditJob::Blur{gaussian(), gaussian()});
    }
  }
  std::vector<uint8_t> results[2];
  for (int simd = 0; simd < 2; ++simd) {
    allow_simd(simd);
    results[simd].assign(source.size(), simd);
    EditJob job;
    job.images.push_back({{source.data(), results[simd].data(), width, height}, steps});
    job.run();
  }
  CHECK(results[0] == results[1]);
  return results[0] != source;
}

template <typename Item>
void try_blend() {
  const size_t count = below(70);
  std::vector<Item> own(count), other(count), out(count);
  for (size_t at = 0; at < count; ++at) own[at] = below(256), other[at] = below(4) ? below(256) : 255;
  const float weight = below(11) / 10.0f;
  blend(own.data(), other.data(), weight, out.data(), count);
  for (size_t at = 0; at < count; ++at) CHECK(std::abs(out[at] - own[at] * weight - other[at] * (1 - weight)) < 0.501);
}

void try_checksum() {
  const Exact data(noise(1 + below(70)));
  const auto unaligned = std::string_view(data).substr(below(data.bytes.size()));
  uint32_t crc = ~0u;
  for (uint8_t byte : unaligned) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78u : 0);
  }
  allow_simd(below(2));
  CHECK(crc32c(unaligned) == ~crc);
}

bool try_lines() {
  std::string text(below(40), 0);
  for (char& byte : text) byte = "\"\",,\r\n\n a\0"[below(10)];
  const LineRules rules{below(2) ? ',' : -1, below(2) == 0, " "};
  const Lines whole = cut_lines(Exact(text), true, rules);
  int64_t end = 0;
  for (size_t at = 0; at < whole.spans.size(); end = whole.spans[at + 1], at += 3)
    CHECK(end <= whole.spans[at] && whole.spans[at] < whole.spans[at + 1]);
  CHECK(static_cast<size_t>(end) <= whole.used && whole.used <= text.size());
  // Wherever a block ends, the records are the same.
  Lines first = cut_lines(Exact(text.substr(0, below(text.size() + 1))), false, rules);
  const Lines rest = cut_lines(Exact(text.substr(first.used)), true, rules);
  for (size_t at = 0; at < rest.spans.size(); ++at)
    first.spans.push_back(rest.spans[at] + (at % 3 == 2 ? first.lines : static_cast<int64_t>(first.used)));
  CHECK(first.spans == whole.spans);
  return !whole.spans.empty();
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(int number, const std::string& content) {
  return static_cast<char>(number << 3 | 2) + varint(content.size()) + content;
}

std::string with_checksum(const std::string& data) {
  const uint32_t crc = crc32c(data), masked = (crc >> 15 | crc << 17) + 0xA282EAD8u;
  return data + std::string(reinterpret_cast<const char*>(&masked), 4);
}

std::string frame(const std::string& data, uint64_t length) {
  return with_checksum(std::string(reinterpret_cast<const char*>(&length), 8)) + with_checksum(data);
}

void damage(std::string& data) {
  if (below(3) == 0) data.resize(below(data.size() + 1));
  for (int flips = below(3); flips > 0 && !data.empty(); --flips) data[below(data.size())] = noise(1)[0];
}

std::string example(int count) {
  std::string lists[3];
  for (int at = 0; at < count; ++at) lists[0] += field(1, noise(below(5))), lists[2] += varint(~0ull >> below(64));
  lists[1] = field(1, noise(4 * count));
  lists[2] = field(1, lists[2]);
  std::string features;
  for (int at = 0, first = below(3); at < 3; ++at) {
    const int kind = (first + at) % 3;
    features += field(1, field(1, std::string(1, "bfi"[kind])) + field(2, field(kind + 1, lists[kind])));
  }
  return field(1, features);
}

bool try_examples() {
  const int rows = 1 + below(3), count = below(4), harm = below(6);
  std::string file;
  for (int row = 0; row < rows; ++row) {
    std::string data = example(count);
    // Damage under a sound checksum is what reaches the parser.
    if (harm < 2) damage(data);
    file += frame(data, harm == 2 ? ~0ull >> below(64) : data.size());
  }
  if (harm == 3) damage(file);
  std::vector<FeatureColumn> columns{{"b", FeatureColumn::kBytes, {}, {}, {}}, {"i", FeatureColumn::kIntegers, {}, {}, {}}};
  if (below(2)) columns.push_back({"f", FeatureColumn::kFloats, {}, {}, {}});
  ExampleReader reader(columns);
  const auto spans = cut_frames(Exact(file));
  bool read = spans.size() == 3u * rows;
  for (size_t at = 0; at < spans.size() && read; at += 3) {
    CHECK(static_cast<size_t>(spans[at + 1]) <= file.size());
    read = reader.add(Exact(file.substr(spans[at], spans[at + 1] - spans[at])));
  }
  if (harm > 3) CHECK(read && columns[0].counts == std::vector<int64_t>(rows, count));
  if (harm > 3) CHECK(columns[1].values.size() == 8u * rows * count);
  return read;
}

}  // namespace

// Prints how many images changed, how many texts had a record, and how many files were read.
void fuzz_kernels(int rounds) {
  int edited = 0, cut = 0, read = 0;
  for (; rounds > 0; --rounds) {
    edited += try_edits();
    try_blend<uint8_t>();
    try_blend<float>();
    try_checksum();
    cut += try_lines();
    read += try_examples();
  }
  std::printf("%d %d %d\n", edited, cut, read);
}
