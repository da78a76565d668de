#include "common/io/buffer.h"

#include <sys/mman.h>

#include <cstdlib>

namespace sanfs {
namespace {

constexpr size_t kHugePageBytes = 2 * kMiB;
constexpr size_t kSlabBytes = 16 * kMiB;

// What it costs to keep track of a buffer, so that a budget also bounds many tiny ones.
constexpr size_t kOverheadBytes = 256;

std::byte* allocate_aligned(size_t alignment, size_t size) {
  void* memory = nullptr;
  INVARIANT(::posix_memalign(&memory, alignment, size) == 0);
  return static_cast<std::byte*>(memory);
}

}  // namespace

struct Buffer::Memory {
  Memory(std::byte* bytes, size_t size, BufferPool* home)
      : start(bytes), cost_bytes(size + kOverheadBytes), pool(home) {}
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  void discharge() const {
    if (budget == nullptr) return;
    budget->used_bytes -= cost_bytes;
    budget->freed.notify_all();
  }

  ~Memory() {
    discharge();
    if (pool != nullptr) {
      pool->unused_.push_back(start);
    } else {
      std::free(start);
    }
  }

  std::byte* start;
  size_t cost_bytes;
  BufferPool* pool;
  MemoryBudget* budget = nullptr;
};

Buffer Buffer::allocate(size_t size) {
  std::byte* start = allocate_aligned(size % kBlockBytes == 0 ? kBlockBytes : sizeof(void*), size);
  return {std::make_shared<Memory>(start, size, nullptr), start};
}

void Buffer::charge_to(MemoryBudget& budget) const {
  if (memory_->budget == &budget) return;
  memory_->discharge();
  memory_->budget = &budget;
  budget.used_bytes += memory_->cost_bytes;
}

BufferPool::~BufferPool() {
  for (std::byte* slab : slabs_) std::free(slab);
}

Buffer BufferPool::allocate(size_t size) {
  if (size < kLargeFromBytes || size > kLargeBytes) return Buffer::allocate(size);
  if (unused_.empty()) {
    std::byte* slab = slabs_.emplace_back(allocate_aligned(kHugePageBytes, kSlabBytes));
    ::madvise(slab, kSlabBytes, MADV_HUGEPAGE);
    for (size_t index = kSlabBytes / kLargeBytes; index > 0; --index) {
      unused_.push_back(slab + ((index - 1) * kLargeBytes));
    }
  }
  std::byte* start = unused_.back();
  unused_.pop_back();
  return {std::make_shared<Buffer::Memory>(start, kLargeBytes, this), start};
}

}  // namespace sanfs
