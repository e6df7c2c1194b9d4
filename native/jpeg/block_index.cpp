#include "jpeg/block_index.h"

#include <algorithm>
#include <cstring>
#include <new>
#include <random>

namespace feedline {
namespace {

static_assert(Mark::is_always_lock_free, "processes share these words");

std::atomic<BlockIndex*> current{nullptr};

}  // namespace

// Entries form a tree, in which each step is chosen by two more bits of the hash. Unlike a hash table, it never
// needs to grow, and touches no more memory than its entries fill.
struct BlockIndex::Entry {
  uint64_t hash[2];
  uint64_t count;
  Link children[4];

  Mark* marks() { return reinterpret_cast<Mark*>(this + 1); }
};

BlockIndex::BlockIndex(size_t bytes) : budget_(bytes), used_(sizeof(BlockIndex)) {
  std::random_device device;
  std::seed_seq seed{device(), device(), device(), device()};
  std::generate(std::begin(key_), std::end(key_), std::mt19937_64(seed));
}

BlockIndex* BlockIndex::create(void* memory, size_t bytes) {
  return bytes < sizeof(BlockIndex) ? nullptr : new (memory) BlockIndex(std::min(bytes, kLargest));
}

size_t BlockIndex::most_marks(size_t file_size) {
  return (std::max(file_size / 50, sizeof(Entry)) - sizeof(Entry)) / sizeof(Mark);
}

// NH, the universal hash of UMAC, over each kilobyte together with the hash so far. Its key is random, so no file
// can have been made to collide with another.
unsigned __int128 BlockIndex::hash(const uint8_t* file, size_t size) const {
  using Wide = unsigned __int128;
  Wide state = size;
  const auto add = [&](const uint8_t* bytes) {
    const auto low = static_cast<uint64_t>(state), high = static_cast<uint64_t>(state >> 64);
    Wide sum = Wide{low + key_[kKeyWords]} * (high + key_[kKeyWords + 1]);
#pragma GCC unroll 8
    for (size_t i = 0; i < kKeyWords; i += 2) {
      uint64_t first, second;
      std::memcpy(&first, bytes + i * 8, 8), std::memcpy(&second, bytes + i * 8 + 8, 8);
      sum += Wide{first + key_[i]} * (second + key_[i + 1]);
    }
    state = sum;
  };
  uint8_t tail[kKeyWords * 8] = {};
  for (; size >= sizeof tail; file += sizeof tail, size -= sizeof tail) add(file);
  std::memcpy(tail, file, size);
  add(tail);
  return state;
}

uint32_t BlockIndex::allocate(size_t bytes) {
  uint64_t used = used_.load(std::memory_order_relaxed);
  do {
    if (bytes > budget_ - used) return 0;
  } while (!used_.compare_exchange_weak(used, used + bytes, std::memory_order_relaxed));
  return static_cast<uint32_t>(used / 8);
}

BlockIndex::Entry* BlockIndex::entry_at(uint32_t link) {
  return reinterpret_cast<Entry*>(reinterpret_cast<uint64_t*>(this) + link);
}

Mark* BlockIndex::marks_of(const uint8_t* file, size_t size, size_t count) {
  const auto whole = hash(file, size);
  const auto low = static_cast<uint64_t>(whole), high = static_cast<uint64_t>(whole >> 64);
  uint64_t path = low ^ high;
  uint32_t mine = 0;
  for (Link* link = &roots_[path >> 56];; path >>= 2) {
    uint32_t next = link->load(std::memory_order_acquire);
    if (!next) {
      if (!mine) {
        if (!(mine = allocate(sizeof(Entry) + count * sizeof(Mark)))) return nullptr;
        new (entry_at(mine)) Entry{{low, high}, count, {}};
      }
      if (link->compare_exchange_strong(next, mine, std::memory_order_acq_rel)) {
        files_.fetch_add(1, std::memory_order_relaxed);
        return entry_at(mine)->marks();
      }
    }
    Entry* entry = entry_at(next);
    if (entry->hash[0] == low && entry->hash[1] == high && entry->count == count) return entry->marks();
    link = &entry->children[path & 3];
  }
}

BlockIndex::Usage BlockIndex::usage() const { return {budget_, used_.load() - sizeof(BlockIndex), files_.load()}; }

BlockIndex* current_index() { return current.load(std::memory_order_acquire); }

void use_index(BlockIndex* index) { current.store(index, std::memory_order_release); }

}  // namespace feedline
