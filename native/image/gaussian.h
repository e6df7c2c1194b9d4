// Gaussian blur of an RGB image, with the bytes that OpenCV gives: weights of 8 fraction bits, and one rounding.
#pragma once

#include "image/edits.h"

namespace feedline {

struct Gaussian {
  int size;  // odd
  double sigma;
};

void gaussian_blur(const Canvas& canvas, Gaussian across, Gaussian down);

}  // namespace feedline
