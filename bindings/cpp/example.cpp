// Usage: example FOLDER OUTPUT [STATE]. Writes each batch's bytes to OUTPUT, and prints its shape and state.
#include <fstream>
#include <iostream>

#include "feedline/feedline.h"

using namespace feedline;

int main(int argc, char** argv) try {
  if (argc < 3) throw Error("usage: example FOLDER OUTPUT [STATE]");
  const Dataset train = ImageFolder(argv[1])
                            .Shuffle(10)
                            .Map({vision::Decode(),
                                  vision::RandomResizedCrop(64, {.scale = {0.5, 1.0}, .interpolation = vision::Inter::BICUBIC}),
                                  vision::RandomHorizontalFlip(),
                                  vision::Normalize({123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}),
                                  vision::HWC2CHW()})
                            .Batch(32);

  Loader loader(train, {.seed = 0, .epochs = 2, .state = argc > 3 ? argv[3] : ""});
  std::ofstream output(argv[2], std::ios::binary);
  while (const auto batch = loader.Next()) {
    const Tensor images = (*batch)["image"], labels = (*batch)["label"];
    for (const auto bytes : {std::as_bytes(images.values<float>()), std::as_bytes(labels.values<int32_t>())}) {
      output.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
    for (const int64_t side : images.shape) std::cout << side << ' ';
    std::cout << batch->state() << std::endl;
  }
} catch (const Error& error) {
  std::cerr << "example: " << error.what() << '\n';
  return 1;
}
