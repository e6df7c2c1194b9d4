// Remembers where the MCUs of JPEGs start, so that a later crop of the same file need not parse what lies before it.
//
// Files are known by a keyed 128-bit hash of all their bytes, so it does not matter where they came from, and a changed
// file is another file. Many threads and processes may use one index at once. It takes no locks, and is sound after
// each single store, so a process may die at any moment. Nothing is ever removed: when it is full, it takes no more.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace feedline {

// The decoder's state before one MCU, or zero while that is unknown.
using Mark = std::atomic<uint64_t>;

class BlockIndex {
 public:
  static constexpr size_t kLargest = size_t{1} << 35;

  struct Usage {
    size_t budget, bytes, files;
  };

  // Sets up an index in `bytes` of zeroed memory. Null if they are too few.
  static BlockIndex* create(void* memory, size_t bytes);
  // How many marks keep a file's entry within 2% of its size.
  static size_t most_marks(size_t file_size);

  // The `count` marks of this file, which are added if it is new. Null if there is no room for them.
  Mark* marks_of(const uint8_t* file, size_t size, size_t count);
  Usage usage() const;

 private:
  struct Entry;
  using Link = std::atomic<uint32_t>;  // an entry's distance from the index, in words; zero for none
  static constexpr size_t kKeyWords = 128;

  explicit BlockIndex(size_t bytes);
  unsigned __int128 hash(const uint8_t* file, size_t size) const;
  uint32_t allocate(size_t bytes);
  Entry* entry_at(uint32_t link);

  const uint64_t budget_;
  uint64_t key_[kKeyWords + 2];
  alignas(64) std::atomic<uint64_t> used_;
  std::atomic<uint64_t> files_{0};
  alignas(64) Link roots_[256]{};
};

// The index that decoders use, or null. It must outlive them.
BlockIndex* current_index();
void use_index(BlockIndex* index);

}  // namespace feedline
