#pragma once

#include <map>

#include "common/io/sync.h"
#include "common/srp/scsi.h"

namespace sanfs::srp {

// An initiator's end of one login, through which it reaches unit 0.
//
// An idle RDMA link shows no sign of having been cut, so a session asks for one while commands
// wait.
class Session {
 public:
  struct Identities {
    PortId initiator;
    PortId target;
    std::optional<uint64_t> proof;  // That the target must give, before it is sent any key.
  };
  // A command moves data one way at most.
  struct Request {
    Cdb cdb{};
    Bytes out;
    MutableBytes in;
  };

  static Result<std::unique_ptr<Session>> log_in(Loop& loop, std::unique_ptr<Link> link,
                                                 const Identities& identities);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { end(); }

  // Fails with the target's Refusal, or else the session has ended. `in` must be filled.
  Status execute(const Request& request);

  [[nodiscard]] const Status& health() const { return health_; }
  void on_loss(Task handler) { on_loss_ = std::move(handler); }
  // Returns when every `execute` has.
  void end();
  // The same, without waiting.
  void lose(const Error& why);
  [[nodiscard]] bool is_rdma() const { return link_->is_rdma(); }

 private:
  struct Call {
    std::optional<Status> outcome;
    Condition ended;
  };

  Session(Loop& loop, std::unique_ptr<Link> link);
  Status greet(const Identities& identities);
  Result<Status> send_and_wait(const Request& request, Call& call);
  Status take_response();
  void beat();

  std::unique_ptr<Link> link_;
  Status health_;
  Task on_loss_;
  size_t immediate_bytes_ = 0;
  int64_t credits_ = 0;
  uint64_t last_tag_ = 0;
  std::map<uint64_t, Call*> calls_;
  size_t executing_ = 0;
  size_t silent_beats_ = 0;
  bool is_pinging_ = false;
  Mutex credit_queue_;
  Condition changed_;
  Chore pulse_;
  TaskGroup fibers_;
};

}  // namespace sanfs::srp
