#include "records/crc32c.h"

#include <array>
#include <cstring>

#include "cpu.h"

#if defined(__x86_64__) && defined(__GNUC__)
#include <nmmintrin.h>
#define FEEDLINE_CRC_TARGET __attribute__((target("sse4.2")))
#define FEEDLINE_CRC_WORD _mm_crc32_u64
#define FEEDLINE_CRC_USABLE use_avx2()
#elif defined(__ARM_FEATURE_CRC32)
#include <arm_acle.h>
#define FEEDLINE_CRC_TARGET
#define FEEDLINE_CRC_WORD __crc32cd
#define FEEDLINE_CRC_USABLE use_neon()
#elif defined(FEEDLINE_NEON) && defined(__linux__) && !defined(__clang__)
// The first 64-bit Arm processors could lack the instruction, so Linux builds do not assume it.
#include <arm_acle.h>
#include <sys/auxv.h>
#define FEEDLINE_CRC_TARGET __attribute__((target("+crc")))
#define FEEDLINE_CRC_WORD __crc32cd
#define FEEDLINE_CRC_USABLE (use_neon() && getauxval(AT_HWCAP) & HWCAP_CRC32)
#endif

namespace feedline {
namespace {

// kTables[k][b] is the effect of the byte b with k more bytes after it.
constexpr auto kTables = [] {
  std::array<std::array<uint32_t, 256>, 8> tables{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78u : 0);
      table[byte] = crc;
    }
  }
  return tables;
}();

uint32_t words_by_table(uint32_t crc, const uint8_t* data, size_t words) {
  for (; words; --words, data += 8) {
    uint32_t next = 0;
    for (int i = 0; i < 8; ++i) next ^= kTables[7 - i][data[i] ^ (i < 4 ? (crc >> 8 * i) & 0xFF : 0)];
    crc = next;
  }
  return crc;
}

#ifdef FEEDLINE_CRC_WORD
FEEDLINE_CRC_TARGET uint32_t words_by_instruction(uint32_t crc, const uint8_t* data, size_t words) {
  for (uint64_t word; words; --words, data += 8) {
    std::memcpy(&word, data, 8);
    crc = static_cast<uint32_t>(FEEDLINE_CRC_WORD(crc, word));
  }
  return crc;
}
#endif

}  // namespace

uint32_t crc32c(std::string_view data) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(data.data());
  auto by_words = words_by_table;
#ifdef FEEDLINE_CRC_WORD
  if (FEEDLINE_CRC_USABLE) by_words = words_by_instruction;
#endif
  uint32_t crc = by_words(~0u, bytes, data.size() / 8);
  for (size_t i = data.size() / 8 * 8; i < data.size(); ++i) crc = (crc >> 8) ^ kTables[0][(crc ^ bytes[i]) & 0xFF];
  return ~crc;
}

}  // namespace feedline
