// A faster entropy decoder for baseline JPEGs, which stands in for libjpeg-turbo's own and gives the same coefficients.
//
// Entropy decoding is most of a photograph's cost, and a crop cannot avoid it: every block before the region must be
// parsed to find the next. This one removes the byte stuffing beforehand, so its inner loop has no unpredictable
// branch but the end of a block, and it passes over unwanted blocks several symbols at a time.
#pragma once

#include <array>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <jpeglib.h>

namespace feedline {

class HuffmanDecoder {
 public:
  // Call it after jpeg_start_decompress. False for a kind of file that it does not handle.
  bool start(const jpeg_decompress_struct& info);
  // Only the MCUs of these pixel columns are stored.
  void keep_columns(const jpeg_decompress_struct& info, unsigned x, unsigned width);
  // Decodes one MCU into zeroed `blocks`, or passes over it if that is null. False if the data is damaged.
  bool decode_mcu(JBLOCKROW* blocks);

 private:
  static constexpr int kLookahead = 11;

  struct Entry {
    uint8_t bits;     // the code and the value after it; 0 where the code is longer than the lookahead
    uint8_t advance;  // coefficients; kEnd or more ends the block
    uint8_t detail;   // in `single` the code's length, in `several` the advance before the last symbol
    uint8_t unused;
  };

  struct Table {
    std::array<Entry, 1 << kLookahead> single, several;
    std::array<int32_t, 17> limit, offset;  // for each length: one past its last code, and where its symbols are
    const JHUFF_TBL* source = nullptr;
    bool is_dc = false, has_several = false;

    void build(const JHUFF_TBL& table, bool dc);
    void build_several();
    Entry entry(int length, int symbol) const;
    Entry long_code(uint64_t window) const;
  };

  struct Block {
    int component;
    Table *dc, *ac;
  };

  void unstuff(const uint8_t* data, size_t size);
  template <bool kStore>
  bool decode(JBLOCKROW* blocks);

  std::array<Table, NUM_HUFF_TBLS> dc_, ac_;
  std::vector<Block> blocks_;
  std::array<unsigned, MAX_COMPONENTS> last_dc_;
  std::vector<uint8_t> data_;
  size_t size_ = 0, position_ = 0;  // in bits
  unsigned column_ = 0, columns_ = 0, first_kept_ = 0, end_kept_ = 0;
};

}  // namespace feedline
