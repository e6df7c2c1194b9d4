// A chunk of images on their way through read, decode, geometry and table. Any number of threads may call
// run() at once: each takes the next image, so all cores can work on the batch that is needed first.
#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "image/geometry.h"
#include "image/pixel_table.h"

namespace feedline {

struct ImageInput {
  std::string path;               // a file to read and decode, or else
  const uint8_t* data = nullptr;  // encoded bytes, or pixels if `size` is set
  size_t bytes = 0;
  Size size;
};

struct ImageResult {
  bool done = false;  // the kernels leave odd and damaged images to the caller
  Size size;
  int64_t decoded_pixels = 0;
  bool oversized = false;  // its first resize at least halves it
  std::unique_ptr<uint8_t[]> memory;  // where the job has no target
};

struct ImageJob {
  std::vector<ImageInput> inputs;
  int channels = 3;
  int64_t max_pixels = 0;
  int min_size = 0;    // JPEGs are decoded at a reduced size that leaves both sides this long, or
  bool draft = false;  // that leaves the first operator's crop as large as its output
  std::vector<Operator> operators;
  std::vector<uint64_t> salts;  // one for each operator
  std::vector<uint64_t> keys;   // one for each image
  PixelTable table;
  uint8_t* target = nullptr;  // room for all results, each of `target_size`
  Size target_size;
  std::vector<ImageResult> results;  // one for each image

  void run();

 private:
  struct Workspace;
  bool process(size_t index, Workspace& workspace);

  std::atomic<size_t> next_{0};
};

}  // namespace feedline
