// Runs image jobs on damaged JPEGs and odd sizes. Built with sanitizers, it fails on any bad access.
// Usage: fuzz ROUNDS FILE... Without files, it runs the other kernels.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iterator>

#include "cpu.h"
#include "image/image_job.h"
#include "random.h"

using namespace feedline;

namespace {

Rng rng(2024);

int below(int count) { return static_cast<int>(rng.below(count)); }

int length() { return below(3) ? 1 + below(70) : 1; }

Operator random_operator() {
  Operator op{};
  op.kind = static_cast<Operator::Kind>(below(9));
  op.x = below(2) * below(20);
  op.y = below(2) * below(20);
  op.width = op.kind == Operator::Kind::kResizeShorter ? 1 + below(8) : length();
  op.height = length();
  op.filter = static_cast<Filter>(below(5));
  op.padding = {below(9), below(9), below(9), below(9)};
  op.border = static_cast<Border>(below(4));
  op.pad_if_needed = below(4);
  op.round_to_even = below(2);
  op.scale = {0.001, 1.0};
  op.ratio = {0.2, 5.0};
  op.attempts = 2;
  op.probability = 0.5;
  return op;
}

void damage(std::vector<uint8_t>& file) {
  const int size = static_cast<int>(file.size());
  if (below(4) == 0) file.resize(1 + below(size));
  const int reach = below(2) ? std::min<int>(700, file.size()) : file.size();
  for (int flips = below(4); flips > 0; --flips) file[below(reach)] = below(256);
}

}  // namespace

void fuzz_kernels(int rounds);
int check_jpeg(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  if (argc == 2) {
    fuzz_kernels(std::atoi(argv[1]));
    return 0;
  }
  std::vector<std::vector<uint8_t>> files;
  for (int i = 2; i < argc; ++i) {
    std::ifstream stream(argv[i], std::ios::binary);
    files.emplace_back(std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>());
  }
  int done = 0, refused = 0, compared = 0;
  for (int round = std::atoi(argv[1]); round > 0; --round) {
    allow_simd(below(4));
    ImageJob job;
    job.max_pixels = 1 << 20;
    std::vector<uint8_t> bytes;
    Size size;
    if (below(2)) {
      bytes = files[below(files.size())];
      if (below(2)) damage(bytes);
    } else {
      job.channels = 1 + below(4);
      size = {length(), length()};
      bytes.assign(size.pixels() * job.channels, 77);
    }
    // A copy has no spare capacity, in which an overrun could hide.
    const std::vector<uint8_t> exact(bytes.begin(), bytes.end());
    if (size.width == 0 && round % 8 == 0) compared += check_jpeg(exact.data(), exact.size());
    job.inputs.push_back({{}, exact.data(), exact.size(), size});
    for (int count = below(4); count > 0; --count) {
      job.operators.push_back(random_operator());
      job.salts.push_back(round + count);
    }
    if (size.width == 0 && below(3) == 0) {
      job.draft = !job.operators.empty() && job.operators[0].kind == Operator::Kind::kRandomResizedCrop;
      job.min_size = job.draft ? 0 : length();
    }
    const int item_size = 1 << below(4);
    std::vector<uint8_t> table(256 * job.channels * item_size);
    for (int i = 0; item_size == sizeof(float) && i < 256 * job.channels; ++i) {
      const float normalized = (i % 256 - 100.5f) / 58;
      std::memcpy(&table[i * sizeof normalized], &normalized, sizeof normalized);
    }
    if (below(4)) {
      job.table.values = table.data();
      job.table.item_size = item_size;
    }
    job.table.planar = below(2);
    job.keys = {static_cast<uint64_t>(round)};
    job.results.resize(1);
    job.run();
    ++(job.results[0].done ? done : refused);
  }
  std::printf("%d %d %d\n", done, refused, compared);
}
