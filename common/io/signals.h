#pragma once

#include "common/base/descriptor.h"
#include "common/io/sync.h"
#include "common/io/uring_loop.h"

namespace sanfs {

// Turns SIGTERM and SIGINT into a call on the loop. Create it before any thread.
class StopSignals {
 public:
  StopSignals(UringLoop& loop, Task on_signal);
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

 private:
  UringLoop& loop_;
  Descriptor signals_;
  bool watching_ = true;
  TaskGroup watcher_;
};

}  // namespace sanfs
