// Memory for file data and for direct I/O.
#pragma once

#include <memory>

#include "common/base/bytes.h"
#include "common/base/units.h"
#include "common/io/sync.h"

namespace sanfs {

// Counts the memory that some kind of buffer holds, against a limit.
struct MemoryBudget {
  explicit MemoryBudget(uint64_t limit) : limit_bytes(limit) {}

  [[nodiscard]] bool exhausted() const { return used_bytes >= limit_bytes; }

  uint64_t limit_bytes;
  uint64_t used_bytes = 0;
  Condition freed;
};

// A pointer into shared memory, which is freed with the last such pointer. Belongs to one loop.
class Buffer {
 public:
  Buffer() = default;

  // Uninitialised. Aligned for direct I/O if `size` is a whole number of blocks.
  static Buffer allocate(size_t size);

  [[nodiscard]] std::byte* data() const { return data_; }
  [[nodiscard]] MutableBytes first(size_t size) const { return {data_, size}; }
  [[nodiscard]] bool block_aligned() const {
    return reinterpret_cast<uintptr_t>(data_) % kBlockBytes == 0;
  }

  // Counts the whole allocation against `budget`, and no other, until it is freed.
  void charge_to(MemoryBudget& budget) const;

  Buffer operator+(uint64_t offset) const { return {memory_, data_ + offset}; }
  bool operator==(const Buffer&) const = default;

 private:
  friend class BufferPool;
  struct Memory;

  Buffer(std::shared_ptr<Memory> memory, std::byte* data)
      : memory_(std::move(memory)), data_(data) {}

  std::shared_ptr<Memory> memory_;
  std::byte* data_ = nullptr;
};

// Some bytes, in memory that is never changed again.
struct Slice {
  Buffer buffer;
  size_t size = 0;

  [[nodiscard]] Bytes bytes() const { return buffer.first(size); }
};

// Recycles large buffers, since faulting in fresh memory costs more than the I/O that fills it.
// They lie in huge pages, which the kernel pins and hands to a device in far fewer pieces.
class BufferPool {
 public:
  // A mebibyte of data, and a block for the request that carries it.
  static constexpr size_t kLargeBytes = kMiB + kBlockBytes;

  // Smaller buffers come from the heap.
  static constexpr size_t kLargeFromBytes = 128 * kKiB;

  BufferPool() = default;
  BufferPool(const BufferPool&) = delete;
  BufferPool& operator=(const BufferPool&) = delete;
  ~BufferPool();

  Buffer allocate(size_t size);

 private:
  friend class Buffer;

  std::vector<std::byte*> slabs_;
  std::vector<std::byte*> unused_;
};

}  // namespace sanfs
