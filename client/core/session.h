#pragma once

#include "client/core/locks.h"
#include "client/core/namespace.h"
#include "client/core/properties.h"

namespace sanfs::client {

// A client, from its Hello to its Goodbye: joins the parts, and hands them the server's notices.
// Once the connection has ended it stops all I/O, and every call fails with EIO.
class Session final : Caller::Observer {
  Caller server_;
  ChangeLog log_;

 public:
  static Result<std::unique_ptr<Session>> start(World& world, std::unique_ptr<Stream> stream);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  [[nodiscard]] Inode& root() const { return *root_; }

  // From the root, following no symbolic link.
  Result<Pin> find(const std::string& path);

  // Writes everything out, durably, and leaves. Without it, the end is as after a crash.
  Status leave();

  DataPath path;
  InodeTable inodes;
  WriteBehind write_behind;
  AccessTimes access_times;
  Leases leases;
  Delegation delegation;
  Namespace names;
  Properties properties;
  Locks locks;

 private:
  Session(World& world, std::unique_ptr<Stream> stream);

  Status join(const Host& host);
  Status on_notice(const Frame& frame) override;
  void on_disconnect(const Error& why) override;
  void before_sending() override { log_.send(); }
  void return_space();
  void shed(size_t keep);
  void answer(uint64_t ticket, Task errand);

  Pin root_;
  Mutex leaving_;
  std::optional<Status> farewell_;
  bool ending_ = false;
  TaskGroup errands_;
};

}  // namespace sanfs::client
