#pragma once

#include "common/base/descriptor.h"
#include "common/base/result.h"

namespace sanfs::client {

// Goes into the background, while the command that the user ran waits to hear how that went.
class Daemon {
 public:
  // Returns only in the background process. The other exits with 0 after `detach`, or else with
  // this one's status. Call it before any thread or loop exists.
  static Result<Daemon> fork();

  // Lets go of the terminal and the working directory, and logs to syslog from now on.
  void detach(const std::string& program);

 private:
  explicit Daemon(Descriptor ready) : ready_(std::move(ready)) {}

  Descriptor ready_;
};

}  // namespace sanfs::client
