#include "image/edit_job.h"

#include <cstring>
#include <new>

#include "image/image.h"

namespace feedline {
namespace {

void process(const EditJob::Image& image, Scratch& spare, std::vector<uint8_t>& scratch) {
  Canvas canvas = image.canvas;
  size_t left = image.steps.size();
  if (!left) std::memcpy(canvas.target, canvas.source, canvas.bytes());
  for (const EditJob::Step& step : image.steps) {
    // The two buffers take turns, so that the last step writes to the target.
    canvas.target = left-- % 2 ? image.canvas.target : spare.reserve(canvas.bytes());
    if (const auto* blur = std::get_if<EditJob::Blur>(&step)) {
      gaussian_blur(canvas, blur->across, blur->down);
    } else if (const auto* filled = std::get_if<EditJob::FilledEdit>(&step)) {
      run_edits(canvas, {filled->edit}, filled->fill, scratch);
    }
    canvas.source = canvas.target;
  }
}

}  // namespace

void EditJob::run() {
  Scratch spare;
  std::vector<uint8_t> scratch;
  try {
    for (size_t i; (i = next_.fetch_add(1, std::memory_order_relaxed)) < images.size();) process(images[i], spare, scratch);
  } catch (const std::bad_alloc&) {
    out_of_memory = true;
  }
}

}  // namespace feedline
