#pragma once

#include "common/io/sync.h"
#include "common/io/uring_loop.h"

namespace sanfs {

// Calls `on_readable` whenever a descriptor is, until this is destroyed. It makes the descriptor
// non-blocking, and the call must read all that there is.
class Watcher {
 public:
  Watcher(UringLoop& loop, int descriptor, Task on_readable);
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

 private:
  UringLoop& loop_;
  int descriptor_;
  bool watching_ = true;
  TaskGroup fiber_;
};

}  // namespace sanfs
