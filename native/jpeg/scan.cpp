#include "jpeg/scan.h"

#include <algorithm>

namespace feedline {
namespace {

// A mark holds a bit's offset in the file, and three DC values. Those of 8-bit samples fit in 11 bits.
constexpr int kDcBits = 11, kOffsetBits = 64 - 3 * kDcBits;
constexpr int kDcRange = 1 << kDcBits;
// With fewer, finding a file in the index costs more than it saves.
constexpr size_t kFewestMarks = 8;

uint64_t pack(size_t bit, const DcValues& dc) {
  if (bit >> kOffsetBits) return 0;
  uint64_t mark = bit;
  for (uint16_t value : dc) {
    const uint16_t raised = value + kDcRange / 2;
    if (raised >= kDcRange) return 0;
    mark = mark << kDcBits | raised;
  }
  return mark;
}

size_t bit_of(uint64_t mark) { return mark >> 3 * kDcBits; }

DcValues dc_of(uint64_t mark) {
  DcValues dc;
  for (int i = 2; i >= 0; --i, mark >>= kDcBits) dc[i] = static_cast<uint16_t>(mark % kDcRange - kDcRange / 2);
  return dc;
}

}  // namespace

void Scan::open(const ScanSource& source, const McuLayout& layout, int columns, int rows, BlockIndex* index) {
  source_ = source, layout_ = &layout, total_ = columns * rows;
  mcu_ = 0, dc_ = {}, started_ = false;
  stream_.open(source.file, source.size);

  const size_t most = BlockIndex::most_marks(source.size);
  // More than 32 marks in a row would save next to nothing.
  spacing_ = std::max({2, columns / 32, static_cast<int>((total_ + most) / (most + 1))});
  const size_t count = (total_ - 1) / spacing_;
  marks_ = index && count >= kFewestMarks ? index->marks_of(source.file, source.size, count) : nullptr;
  mark_count_ = marks_ ? static_cast<int>(count) : 0;
}

bool Scan::seek(int first, int end) {
  const int after = (end + spacing_ - 1) / spacing_;
  const uint64_t end_mark = after <= mark_count_ ? mark(after) : 0;
  const size_t limit = end_mark ? bit_of(end_mark) / 8 + 1 : source_.size;

  int number = std::min(first / spacing_, mark_count_);
  while (number * spacing_ > mcu_ && !mark(number)) --number;
  if (number * spacing_ > mcu_) {
    const uint64_t nearest = mark(number);
    mcu_ = number * spacing_, dc_ = dc_of(nearest);
    stream_.seek(bit_of(nearest), limit_ = limit);
  } else if (!started_ || limit > limit_) {
    stream_.seek(started_ ? stream_.tell() : source_.start * 8, limit_ = limit);
  }
  started_ = true;

  const int interval = source_.restart_interval;
  if (interval && first / interval > mcu_ / interval) {
    const int passed = first / interval - mcu_ / interval;
    mcu_ -= mcu_ % interval;
    if (!pass_restart_markers(passed)) return false;
  }
  return skip(first - mcu_);
}

// `mcu_` is the first of the interval that the stream is in.
bool Scan::pass_restart_markers(int count) {
  size_t at = stream_.tell() / 8;
  for (; count > 0; --count, at += 2, mcu_ += source_.restart_interval) {
    at = stream_.next_marker(at);
    while (at + 1 < source_.size && source_.file[at + 1] == 0xFF) ++at;
    if (at + 1 >= source_.size || source_.file[at + 1] != 0xD0 + mcu_ / source_.restart_interval % 8) return false;
  }
  dc_ = {};
  stream_.seek(at * 8, limit_);
  return true;
}

bool Scan::walk(int count, bool store) {
  const int first = mcu_, end = first + count, interval = source_.restart_interval;
  while (mcu_ < end) {
    int stop = interval ? std::min(end, (mcu_ / interval + 1) * interval) : end;
    int unknown = mcu_ / spacing_ + 1;
    while (unknown <= mark_count_ && unknown * spacing_ <= stop && mark(unknown)) ++unknown;
    const bool marks = unknown <= mark_count_ && unknown * spacing_ <= stop;
    if (marks) stop = unknown * spacing_;

    if (!(store ? decode_mcus(*layout_, mcu_ - first, stop - mcu_, stream_, dc_) : skip_mcus(*layout_, stop - mcu_, stream_, dc_)))
      return false;
    mcu_ = stop;
    if (interval && mcu_ % interval == 0 && mcu_ < total_) {
      mcu_ -= interval;
      if (!pass_restart_markers(1)) return false;
    }
    if (marks) leave_mark();
  }
  return true;
}

// Whoever else leaves this mark leaves the same value.
void Scan::leave_mark() { marks_[mcu_ / spacing_ - 1].store(pack(stream_.tell(), dc_), std::memory_order_relaxed); }

}  // namespace feedline
