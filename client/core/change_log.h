// What this client has done under its leases and not yet told the server, or not yet heard to be
// durable. It goes out in batches: when one is full, after a moment, and before any other message.
// So the server sees all that this client does in the order in which it was done.
#pragma once

#include <deque>

#include "common/protocol/caller.h"

namespace sanfs::client {

class ChangeLog {
 public:
  ChangeLog(Loop& loop, Caller& server);

  // Waits while too much is unconfirmed. Call it before deciding on a change.
  void make_room();

  // An inode number, which also pays for the room that one change takes. Never waits.
  std::optional<InodeNumber> take_credit();

  // The caller fills these in before it waits or sends anything.
  wire::Log::Change& add_change(Timestamp time);
  wire::Release& add_release();

  [[nodiscard]] uint64_t last_number() const { return last_number_; }
  [[nodiscard]] uint64_t last_durable() const { return last_durable_; }

  void send();
  void send_soon() { sender_.schedule(); }
  void on_durable(uint64_t number);
  void on_disconnect() { confirmed_.notify_all(); }

 private:
  wire::Log::Change& add();
  void get_credits();

  Caller& server_;
  wire::Log unsent_;
  std::deque<wire::Log> unconfirmed_;
  uint64_t last_number_ = 0;
  uint64_t last_sent_ = 0;
  uint64_t last_durable_ = 0;
  Condition confirmed_;
  std::deque<InodeNumber> credits_;
  uint64_t credits_wanted_;
  Duration credit_delay_{};
  Chore sender_;
  Chore creditor_;
};

}  // namespace sanfs::client
