#pragma once

#include <list>

#include "srp-target/descriptors.h"
#include "srp-target/scsi/unit.h"

namespace sanfs::target {

// The target's end of one login: it takes requests, runs each in a fiber, and answers.
//
// An initiator may send a request for each credit that it holds, and each answer returns the
// credits of the requests that have ended. That bounds the tasks, and a budget bounds their data.
class SrpChannel {
 public:
  static constexpr uint32_t kCredits = 64;

  SrpChannel(Loop& loop, BufferPool& buffers, Units& units, Nexus& nexus, Link& link,
             std::optional<size_t> immediate_offset)
      : loop_(loop),
        buffers_(buffers),
        units_(units),
        nexus_(nexus),
        link_(link),
        immediate_offset_(immediate_offset),
        fibers_(loop) {}

  // Until the link ends, and then until its tasks have. Returns why it ended.
  Error serve();

 private:
  class Exchange;

  Status take(Bytes message);
  void take_command(const srp::Command& command, Bytes message);
  Status parse_buffers(Exchange& exchange, const srp::Command& command, Bytes message) const;
  void respond(srp::Response response, Bytes detail);
  void finish(const Exchange& exchange, const Status& status);
  srp::ManagementResult manage(const srp::Management& request);

  Loop& loop_;
  BufferPool& buffers_;
  Units& units_;
  Nexus& nexus_;
  Link& link_;
  std::optional<size_t> immediate_offset_;
  uint32_t credits_held_ = kCredits;  // By the initiator.
  uint32_t credits_owed_ = 0;
  MemoryBudget budget_{8 * kMiB};
  std::list<Exchange*> exchanges_;
  Condition exchange_ended_;
  TaskGroup fibers_;
};

}  // namespace sanfs::target
