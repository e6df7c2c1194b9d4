// One block index for all processes of a user on a host.
#pragma once

#include "jpeg/block_index.h"

namespace feedline {

// The index of this many bytes that other processes hold, or else a new one. It takes memory only as it fills, and the
// system frees it when its last process ends, however that ends. Where processes cannot share it, it is this one's own.
// Null if there is no memory for it.
BlockIndex* host_index(size_t budget);

}  // namespace feedline
