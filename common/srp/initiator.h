#pragma once

#include <deque>

#include "common/io/buffer.h"
#include "common/srp/connector.h"

namespace sanfs::srp {

// Memory for the writes that a program's initiators keep.
struct KeptWrites {
  BufferPool buffers;
  MemoryBudget budget{64 * kMiB};

  Slice copy_of(Bytes bytes);
};

// The way to a volume. A reservation conflict is EBADE.
class Route {
 public:
  virtual ~Route() = default;

  virtual Status execute(const Session::Request& request) = 0;
  virtual Status write(const Cdb& cdb, const Slice& from) = 0;
  // Either way, no write that had ended is sent again. Once one may have been lost, every flush
  // fails.
  virtual Status flush() = 0;
  [[nodiscard]] virtual bool keeps_writes() const = 0;

  // From now on, calls do not wait for a target that is away. With `cuts_off`, those that it has
  // not answered fail now.
  virtual void hurry(bool cuts_off) = 0;
};

// Gives commands to one logical unit, through as many sessions as it takes.
//
// A target that was out of reach may have lost power. So each write is kept until a flush has
// covered it, and is sent again on a new session, before any other command. The target completes
// that login only when the last session's commands have ended, so none of those can land late.
class Initiator final : public Route {
 public:
  // With a target that is away. Then calls fail at once, until it is back.
  static constexpr Duration kPatience = 10min;

  Initiator(Loop& loop, std::string name, std::unique_ptr<Connector> connector,
            std::unique_ptr<Session> session, KeptWrites& memory);
  Initiator(const Initiator&) = delete;
  Initiator& operator=(const Initiator&) = delete;
  ~Initiator() override;

  struct Write {
    uint64_t number;
    Cdb cdb;
    Slice data;
  };

  // Blocks that another member of a group has now give EREMCHG.
  Status execute(const Session::Request& request) override;
  Status write(const Cdb& cdb, const Slice& from) override;
  Status flush() override;
  [[nodiscard]] bool keeps_writes() const override { return !kept_.empty(); }
  void hurry(bool cuts_off) override;

  // The kept writes whose blocks had moved when they were to be sent again, in order.
  std::deque<Write> homeless;

 private:
  [[nodiscard]] bool is_connected() const { return is_ready_ && session_->health(); }
  Status execute_on(Session& session, const Session::Request& request);
  void keep_connected();
  void reconnect();
  void adopt(std::unique_ptr<Session> session);
  Status send_kept_again();
  void forget_up_to(uint64_t write);
  void give_up_kept(const Error& why);

  Loop& loop_;
  std::string name_;
  std::unique_ptr<Connector> connector_;
  std::shared_ptr<Session> session_;
  bool is_ready_ = false;  // The session has been sent the kept writes.
  bool is_hurried_ = false;
  Status reach_;  // Fails while patience has run out.
  Condition changed_;

  KeptWrites& memory_;
  std::deque<Write> kept_;
  uint64_t last_write_ = 0;
  Status durability_;
  Chore flusher_;
  TaskGroup keeper_;
};

}  // namespace sanfs::srp
