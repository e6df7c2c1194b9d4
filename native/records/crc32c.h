#pragma once

#include <cstdint>
#include <string_view>

namespace feedline {

uint32_t crc32c(std::string_view data);

}  // namespace feedline
