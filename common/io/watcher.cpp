#include "common/io/watcher.h"

#include <fcntl.h>

namespace sanfs {

Watcher::Watcher(HostLoop& loop, int descriptor, Task on_readable)
    : loop_(loop), descriptor_(descriptor), fiber_(loop) {
  ::fcntl(descriptor, F_SETFL, O_NONBLOCK);
  fiber_.spawn([this, on_readable = std::move(on_readable)]() mutable {
    while (watching_) {
      const bool is_alive = loop_.wait_readable(descriptor_);
      if (watching_) on_readable();
      if (!is_alive) return;
    }
  });
}

Watcher::~Watcher() {
  watching_ = false;
  loop_.cancel(descriptor_);
}

}  // namespace sanfs
