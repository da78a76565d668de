#pragma once

#include "common/base/descriptor.h"
#include "common/io/watcher.h"

namespace sanfs {

// Turns SIGTERM and SIGINT into a call on the loop. Create it before any thread.
class StopSignals {
 public:
  StopSignals(HostLoop& loop, Task on_signal);

 private:
  Descriptor signals_;
  Watcher watcher_;
};

}  // namespace sanfs
