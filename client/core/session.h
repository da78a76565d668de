#pragma once

#include "client/core/namespace.h"

namespace sanfs::client {

// A client, from its Hello to its Goodbye: joins the parts, and hands them the server's notices.
// Once the connection has ended it stops all I/O, and every call fails with EIO.
class Session final : Caller::Observer {
  Caller server_;

 public:
  static Result<std::unique_ptr<Session>> start(World& world, std::unique_ptr<Stream> stream);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() override;

  [[nodiscard]] Inode& root() const { return *root_; }

  // Writes everything out, durably, and leaves. Without it, the end is as after a crash.
  Status leave();

  DataPath path;
  InodeTable inodes;
  WriteBehind write_behind;
  Leases leases;
  Namespace names;

 private:
  Session(World& world, std::unique_ptr<Stream> stream);

  Status join(const Host& host);
  Status on_notice(const Frame& frame) override;
  void on_disconnect(const Error& why) override;
  void return_space();

  Pin root_;
  Mutex leaving_;
  std::optional<Status> farewell_;
  bool ending_ = false;
  TaskGroup errands_;
};

}  // namespace sanfs::client
