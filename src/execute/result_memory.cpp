#include "execute/result_memory.h"

#include <atomic>

#include "support/integers.h"

namespace kiln {

Array ResultMemory::take(const LibraryPort& port) {
  // The allocator reuses smaller blocks by itself, and larger ones are too dear to keep.
  constexpr size_t kLeastKept = 64 << 10;
  constexpr size_t kMostKept = 32 << 20;
  // Aligning by hand leaves one plain allocation for the elements and their count of owners.
  constexpr size_t kAlignment = 64;
  const size_t bytes = element_count(port.shape) * size_of(port.dtype);
  size_t room = bytes + kAlignment;

  if (recent_[0].use_count() != 1) {
    std::swap(recent_[0], recent_[1]);
  }
  const bool is_free = recent_[0].use_count() == 1;
  // Another thread may have been the last to read it.
  std::atomic_thread_fence(std::memory_order_acquire);
  // NOLINTNEXTLINE(*-avoid-c-arrays)
  Block block = is_free ? recent_[0] : std::make_shared_for_overwrite<std::byte[]>(room);
  if (bytes >= kLeastKept && bytes <= kMostKept) {
    recent_[0] = block;
  }
  void* memory = block.get();
  std::align(kAlignment, bytes, memory, room);
  return Array::view(port.dtype, port.shape, memory, std::move(block));
}

}  // namespace kiln
