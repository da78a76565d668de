#pragma once

#include "client/core/locks.h"
#include "client/core/membership.h"
#include "client/core/namespace.h"
#include "client/core/properties.h"

namespace sanfs::client {

// A client, from its Hello to its Goodbye: joins the parts, and hands them the server's notices.
class Session final : Membership::Member {
  Uplink server_;

 public:
  static Result<std::unique_ptr<Session>> start(World& world, std::vector<Dialer> servers);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  [[nodiscard]] Inode& root() const { return *root_; }

  // From the root, following no symbolic link.
  Result<Pin> find(const std::string& path);

  // Before any file is used. `pool` outlasts this.
  void join_pool(Pool& pool);

  // Writes everything out, durably, and leaves. Without it, the end is as after a crash.
  Status leave();
  // Whether anything would be lost without a server.
  [[nodiscard]] bool has_unsaved_changes();
  // Fails every call, now and later.
  void give_up();

  DataPath path;
  ChangeLog changes;
  InodeTable inodes;
  WriteBehind write_behind;
  AccessTimes access_times;
  Leases leases;
  Delegation delegation;
  Namespace names;
  Properties properties;
  Locks locks;

 private:
  Session(World& world, std::vector<Dialer> servers);
  Status join();

  Status on_notice(const Frame& frame) override;
  Status on_welcome(const wire::Hello::Reply& welcome, std::optional<ClientId> earlier) override;
  void on_joined() override;
  void on_resume(const wire::Durable& durable, Channel& channel) override;
  void on_lapse() override;
  void on_eviction(const Error& why) override;

  void take_step(wire::Step step);
  void settle(uint64_t ticket);
  void return_space();
  void report_to_pool();
  void shed(size_t keep);
  void answer(uint64_t ticket, Task errand);

  Pin root_;
  Mutex leaving_;
  std::optional<Status> farewell_;
  TaskGroup errands_;
  Membership membership_;
};

}  // namespace sanfs::client
