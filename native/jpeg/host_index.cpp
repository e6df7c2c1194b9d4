// The index is a System V segment that is marked for removal at once. Linux lets other processes attach such a segment
// by its id for as long as anybody holds it. Unlike a file in /dev/shm, it cannot be left behind, and it does not count
// against a container's small limit for that folder. The ids are listed in one page per user, which has a key.
#include "jpeg/host_index.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include <algorithm>

#include "random.h"

namespace feedline {
namespace {

#ifdef __linux__
// Raise it whenever entries, marks or the choice of marked MCUs change, so that other versions keep apart.
constexpr uint64_t kLayoutVersion = 2;
constexpr uint64_t kSignature = 0x6665'6564'6C69'6E65 + kLayoutVersion;  // "feedline"
constexpr size_t kListed = 256;
constexpr size_t kHeader = 64;  // holds the signature, before the index

// Null unless the segment is this user's alone, and has this size.
uint8_t* attach(int id, size_t bytes) {
  shmid_ds facts;
  if (shmctl(id, IPC_STAT, &facts) != 0 || facts.shm_segsz != bytes) return nullptr;
  if (facts.shm_perm.cuid != geteuid() || (facts.shm_perm.mode & 0777) != 0600) return nullptr;
  void* memory = shmat(id, nullptr, 0);
  return memory == reinterpret_cast<void*>(-1) ? nullptr : static_cast<uint8_t*>(memory);
}

bool exists(int id) {
  shmid_ds facts;
  return shmctl(id, IPC_STAT, &facts) == 0;
}

uint8_t* join(int id, size_t bytes) {
  uint8_t* memory = attach(id, bytes);
  if (!memory || *reinterpret_cast<uint64_t*>(memory) == kSignature) return memory;
  shmdt(memory);
  return nullptr;
}

uint8_t* make(int& id, size_t bytes) {
  if ((id = shmget(IPC_PRIVATE, bytes, 0600 | SHM_NORESERVE)) < 0) return nullptr;
  uint8_t* memory = attach(id, bytes);
  shmctl(id, IPC_RMID, nullptr);
  if (!memory) return nullptr;
  BlockIndex::create(memory + kHeader, bytes - kHeader);
  *reinterpret_cast<uint64_t*>(memory) = kSignature;
  return memory;
}

// Each slot holds an id plus one. Processes that start together go for the same free slot, and the losers look again.
uint8_t* join_or_make(std::atomic<uint32_t>* slots, size_t bytes) {
  for (;;) {
    std::atomic<uint32_t>* free = nullptr;
    uint32_t stale = 0;
    for (size_t i = 0; i < kListed; ++i) {
      const uint32_t listed = slots[i].load();
      if (listed && exists(listed - 1)) {
        if (uint8_t* memory = join(listed - 1, bytes)) return memory;
      } else if (!free) {
        free = &slots[i], stale = listed;
      }
    }
    int id;
    uint8_t* memory = make(id, bytes);
    if (!memory || !free || free->compare_exchange_strong(stale, id + 1u)) return memory;
    shmdt(memory);
  }
}

// A segment loses its key when it is marked for removal, so the last process to end has to remove this one. If that
// process is killed, the next to come takes the list over.
class List {
 public:
  List() : id_(shmget(key(), kBytes, IPC_CREAT | 0600)), memory_(attach(id_, kBytes)) {}
  List(const List&) = delete;
  ~List() {
    if (!memory_) return;
    shmdt(memory_);
    shmid_ds facts;
    if (shmctl(id_, IPC_STAT, &facts) == 0 && facts.shm_nattch == 0) shmctl(id_, IPC_RMID, nullptr);
  }

  // Null where System V memory cannot be had.
  std::atomic<uint32_t>* slots() const { return reinterpret_cast<std::atomic<uint32_t>*>(memory_); }

 private:
  static constexpr size_t kBytes = kListed * sizeof(uint32_t);
  static key_t key() { return static_cast<key_t>(combine(kSignature, geteuid()) >> 33 | 1); }

  const int id_;
  uint8_t* const memory_;
};

BlockIndex* shared_index(size_t budget) {
  static const List list;
  uint8_t* memory = list.slots() ? join_or_make(list.slots(), kHeader + budget) : nullptr;
  if (!memory) return nullptr;
  madvise(memory, kHeader + budget, MADV_DONTDUMP);
  return reinterpret_cast<BlockIndex*>(memory + kHeader);
}
#endif

}  // namespace

BlockIndex* host_index(size_t budget) {
  if (budget < sizeof(BlockIndex)) return nullptr;
  budget = std::min(budget, BlockIndex::kLargest);
#ifdef __linux__
  if (BlockIndex* index = shared_index(budget)) return index;
#endif
  void* memory = mmap(nullptr, budget, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#ifdef __linux__
  // A core dump would allocate and write every page of the budget.
  madvise(memory, budget, MADV_DONTDUMP);
#endif
  return BlockIndex::create(memory, budget);
}

}  // namespace feedline
