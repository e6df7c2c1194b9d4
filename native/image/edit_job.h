// A chunk of images, each with its own list of edits. Any number of threads may call run() at once.
#pragma once

#include <atomic>
#include <variant>
#include <vector>

#include "image/edits.h"
#include "image/gaussian.h"

namespace feedline {

struct EditJob {
  struct FilledEdit {
    Edit edit;
    Colour fill;
  };
  struct Blur {
    Gaussian across, down;
  };
  using Step = std::variant<FilledEdit, Blur>;
  struct Image {
    Canvas canvas;
    std::vector<Step> steps;
  };

  std::vector<Image> images;
  std::atomic<bool> out_of_memory{false};

  void run();

 private:
  std::atomic<size_t> next_{0};
};

}  // namespace feedline
