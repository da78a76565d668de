#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/result.h"
#include "common/base/units.h"
#include "common/io/buffer.h"

namespace sanfs {

// One block in memory, aligned for direct I/O.
struct alignas(kBlockBytes) Block : std::array<std::byte, kBlockBytes> {};

// The claim of a server or of a tool. A client's claim is its id.
inline constexpr ClientId kOwnerClaim{0};

// A device's persistent reservations, as one initiator has them. Once the device is reserved, a
// write from an initiator that is not registered fails with EBADE.
class Reservations {
 public:
  static constexpr uint64_t kAllOthers = 0;  // In place of a key to preempt.

  virtual ~Reservations() = default;

  // Whether the initiator is the host, and the key the same for all its programs until it reboots.
  // Otherwise each open device is an initiator by itself.
  [[nodiscard]] virtual bool covers_host() const = 0;
  [[nodiscard]] virtual uint64_t key() const = 0;
  // ENOTSUP if the device has no reservations, or this user may not use them.
  virtual Result<bool> is_registered() = 0;
  virtual Status register_key() = 0;
  // These need this initiator to be registered. A key that is not there is not an error.
  virtual Status reserve() = 0;
  virtual Status preempt(uint64_t key) = 0;
};

// An array of blocks. Memory is aligned to a block and a whole number of blocks long.
//
// A write is seen by all later reads, on any host, but survives a loss of power only if a flush
// began after it ended. Otherwise each 512-byte sector of it may be old or new.
class BlockDevice {
 public:
  virtual ~BlockDevice() = default;

  [[nodiscard]] virtual const std::string& name() const = 0;
  [[nodiscard]] virtual uint64_t block_count() const = 0;

  virtual Status read(BlockAddress first, MutableBytes into) = 0;
  virtual Status write(BlockAddress first, Bytes from) = 0;
  // The same, from memory that never changes again. The device may hold on to it in place of a
  // copy.
  virtual Status write_shared(BlockAddress first, const Slice& from) {
    return write(first, from.bytes());
  }
  virtual Status flush() = 0;
  // As a write of zeros, but far quicker. ENOTSUP if the device has no such way.
  virtual Status zero(BlockAddress /*first*/, uint64_t /*count*/) { return fail(ENOTSUP); }
  // If so, a write may be done over again until a flush covers it. So its blocks must not pass to
  // another writer before that.
  [[nodiscard]] virtual bool repeats_writes() const { return false; }

  // From now on, calls fail in place of waiting for a device that is away.
  virtual void stop_waiting() {}
  // Brings `block_count` up to date, for a device that may have grown.
  virtual Status measure() { return {}; }

  // A claim lasts until this object is gone, or its process is, and all of its I/O has ended.
  // Only those with the same `claim_scope` see each other's claims. For them, a claim that has
  // vanished proves that its holder can write no more. But where a holder has a key of its own,
  // its last writes may still be in the network until that key is preempted.
  virtual Status claim(ClientId holder) = 0;
  [[nodiscard]] virtual bool claimed_by(std::optional<ClientId> holder_or_anyone) const = 0;
  [[nodiscard]] virtual uint64_t claim_scope() const = 0;

  // Null if it cannot have any.
  virtual Reservations* reservations() { return nullptr; }
};

enum class Access : uint8_t { kRead, kWrite };

// The devices that a program can reach.
class DeviceSource {
 public:
  virtual ~DeviceSource() = default;

  virtual Result<std::unique_ptr<BlockDevice>> open(const std::string& path, Access access) = 0;
  // Makes a device that reads as zeros, where there is none; and takes one away.
  virtual Status create(const std::string& path, uint64_t bytes) = 0;
  virtual Status destroy(const std::string& path) = 0;

  // Whether it is enough to find a device at the path where it was last seen.
  [[nodiscard]] virtual bool is_stable_path(const std::string& path) const = 0;

  // Every path worth a look for the device that was last seen at `path`.
  [[nodiscard]] virtual std::vector<std::string> candidates(const std::string& path) const = 0;
};

}  // namespace sanfs
