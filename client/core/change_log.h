// What this client has done under its leases and not yet told the server, or not yet heard to be
// durable. It goes out in batches: when one is full, after a moment, and before any other message.
// So the server sees all that this client does in the order in which it was done.
#pragma once

#include <deque>
#include <set>

#include "client/data/data_path.h"

namespace sanfs::client {

class ChangeLog {
 public:
  explicit ChangeLog(DataPath& path);

  // Waits while too much is unconfirmed. Call it before deciding on a change.
  void make_room();

  // An inode number, which also pays for the room that one change takes. Never waits.
  std::optional<InodeNumber> take_credit();

  // The caller fills these in before it waits or sends anything.
  wire::Change& add_change(Timestamp time);
  wire::Release& add_release();

  [[nodiscard]] uint64_t last_number() const { return last_number_; }
  [[nodiscard]] uint64_t last_durable() const { return last_durable_; }

  void send();
  void send_soon() { sender_.schedule(); }

  // What the server has done on request is kept too, in its place among the changes.
  void on_step(wire::Step step) { steps_.push_back(std::move(step)); }
  void on_durable(const wire::Durable& durable);
  [[nodiscard]] bool is_all_durable() const {
    return last_durable_ == last_number_ && steps_.empty();
  }
  [[nodiscard]] std::set<InodeNumber> files_in_steps() const;
  [[nodiscard]] size_t count_credits() const { return credits_.size(); }

  // Sends all that is not durable, and the unanswered calls, in the order in which they happened.
  void replay();
  // After an eviction, or at the end.
  void clear();

 private:
  wire::Change& add();
  void get_credits();

  DataPath& path_;
  Uplink& server_;
  wire::Log unsent_;
  std::deque<wire::Log> unconfirmed_;
  std::deque<wire::Step> steps_;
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
