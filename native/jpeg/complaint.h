// Asks libjpeg what it finds wrong with a file that it can still decode.
#pragma once

#include <string>
#include <string_view>

namespace feedline {

// The first warning, or nothing. A file that libjpeg refuses outright is for the decoders to judge.
std::string jpeg_complaint(std::string_view file);

}  // namespace feedline
