#pragma once

#include "common/io/host_loop.h"
#include "common/io/sync.h"

namespace sanfs {

// Calls `on_readable` whenever a descriptor is, until this is destroyed. It makes the descriptor
// non-blocking, and the call must read all that there is.
class Watcher {
 public:
  Watcher(HostLoop& loop, int descriptor, Task on_readable);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

 private:
  HostLoop& loop_;
  int descriptor_;
  bool watching_ = true;
  TaskGroup fiber_;
};

}  // namespace sanfs
