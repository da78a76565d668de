#pragma once

#include "common/io/buffer.h"
#include "srp-target/scsi/nexus.h"

namespace sanfs::target {

class Unit;
class Units;

// The initiator's buffers for one command, however they are reached.
class Transfer {
 public:
  virtual ~Transfer() = default;
  // Memory for the command's data, aligned for a disk. It may have to wait for it.
  virtual Buffer allocate(size_t size) = 0;
  // Fills `into`. Refuses if the initiator offers less.
  virtual Status fetch(MutableBytes into) = 0;
  // Sends as much as the initiator has room for.
  virtual Status deliver(Bytes from) = 0;
};

// One SCSI command, from its arrival until its status is known.
struct Task {
  Units& units;
  Nexus& nexus;
  uint64_t lun;
  srp::Cdb cdb;
  Transfer& data;

  std::shared_ptr<Unit> unit;  // Null if the initiator has none of that number.
  bool is_aborted = false;
  bool is_writing = false;  // Past the point where it can be stopped.

  template <class T>
  [[nodiscard]] T field(size_t at) const {
    return srp::field<T>(cdb, at);
  }
  // Sends no more than the CDB asks for.
  [[nodiscard]] Status answer(Bytes bytes, size_t asked) const {
    return data.deliver(piece_of(bytes, 0, asked));
  }
};

// Runs it. A failure's code is a Refusal.
Status execute(Task& task);

}  // namespace sanfs::target
