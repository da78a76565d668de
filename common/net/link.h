// The transport under the data path: messages, and one-sided access to a peer's memory.
//
// It has the manners of a reliable RDMA connection. Calls take effect at the peer in the order in
// which they return, so a message that follows a write finds its bytes in place. An access that a
// region does not allow changes nothing, and breaks the link.
#pragma once

#include <memory>
#include <string>

#include "common/base/bytes.h"
#include "common/base/result.h"
#include "common/base/units.h"

namespace sanfs {

struct RemoteMemory {
  uint64_t address = 0;
  uint32_t key = 0;

  RemoteMemory operator+(uint64_t bytes) const { return {address + bytes, key}; }
};

// What the peer may do to a region. Atomics need both.
enum class Rights : uint8_t { kRead = 1, kWrite = 2, kBoth = 3 };

// Memory that the peer can reach until this is destroyed, which must be before its link is.
class Region {
 public:
  virtual ~Region() = default;
  [[nodiscard]] virtual RemoteMemory remote() const = 0;
};

class Link {
 public:
  // The first message each way is a greeting, and the side that connected sends first. A greeting
  // may arrive with zeros behind it.
  static constexpr size_t kLargestGreetingBytes = 56;
  static constexpr size_t kLargestMessageBytes = (8 * kKiB) + 256;
  // A peer that gets further ahead than this is held up, or cut off.
  static constexpr size_t kMostUnreadMessages = 80;

  virtual ~Link() = default;

  // One message, made of both parts.
  virtual Status send(Bytes head, Bytes tail) = 0;
  // For one fiber at a time. The bytes last until its next call.
  virtual Result<Bytes> receive() = 0;
  // Answers a greeting, and ends the link.
  virtual void refuse(Bytes greeting) = 0;

  virtual Result<std::unique_ptr<Region>> expose(MutableBytes memory, Rights rights) = 0;
  virtual Status read(RemoteMemory from, MutableBytes into) = 0;
  // May return before the bytes are in place, so a refusal may show only in a later call.
  virtual Status write(RemoteMemory to, Bytes from) = 0;
  // On an aligned word of 64 bits. They return what it held.
  virtual Result<uint64_t> compare_and_swap(RemoteMemory word, uint64_t expected,
                                            uint64_t desired) = 0;
  virtual Result<uint64_t> fetch_and_add(RemoteMemory word, uint64_t amount) = 0;

  // Fails every pending and later call, here and at the other end.
  virtual void close() = 0;
  [[nodiscard]] virtual std::string peer() const = 0;
  [[nodiscard]] virtual bool is_rdma() const = 0;
};

class LinkListener {
 public:
  virtual ~LinkListener() = default;
  // Fails only once the listener is closed.
  virtual Result<std::unique_ptr<Link>> accept() = 0;
  // Whether it has its address, for which it may have to wait.
  [[nodiscard]] virtual bool is_serving() const { return true; }
  virtual void close() = 0;
};

}  // namespace sanfs
