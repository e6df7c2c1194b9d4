// Random access to the MCUs of a baseline scan.
//
// An MCU's start is known only once all before it have been parsed. There are two short cuts: a restart marker, where
// the file has them, and a mark in the block index, which any earlier walk past that place has left.
#pragma once

#include "jpeg/block_index.h"
#include "jpeg/huffman.h"

namespace feedline {

struct ScanSource {
  const uint8_t* file = nullptr;
  size_t size = 0;
  size_t start = 0;  // of the coded data
  int restart_interval = 0;
};

class Scan {
 public:
  // The scan has `rows` of `columns` MCUs. `index` may be null.
  void open(const ScanSource& source, const McuLayout& layout, int columns, int rows, BlockIndex* index);
  // Moves forward to the MCU `first`, from where those up to `end` may be read. False if the data is damaged.
  bool seek(int first, int end);
  // Decodes the next MCUs into the layout's targets.
  bool read(int count) { return walk(count, true); }
  bool skip(int count) { return walk(count, false); }

 private:
  bool walk(int count, bool store);
  bool pass_restart_markers(int count);
  void leave_mark();
  // The mark before the MCU `number * spacing_`, or zero. They are numbered from 1.
  uint64_t mark(int number) const { return marks_[number - 1].load(std::memory_order_relaxed); }

  ScanSource source_;
  const McuLayout* layout_ = nullptr;
  Mark* marks_ = nullptr;
  int total_ = 0, mark_count_ = 0, spacing_ = 0;

  int mcu_ = 0;
  DcValues dc_{};
  size_t limit_ = 0;  // the MCUs that were asked for end before this byte
  bool started_ = false;
  BitStream stream_;
};

}  // namespace feedline
