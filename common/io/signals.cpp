#include "common/io/signals.h"

#include <sys/signalfd.h>

#include <csignal>

namespace sanfs {

StopSignals::StopSignals(UringLoop& loop, Task on_signal) : loop_(loop), watcher_(loop) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  sigaddset(&set, SIGINT);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  signals_ = Descriptor(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  INVARIANT(signals_);
  watcher_.spawn([this, on_signal = std::move(on_signal)]() mutable {
    for (signalfd_siginfo signal{}; watching_; loop_.wait_readable(signals_.get())) {
      if (::read(signals_.get(), &signal, sizeof(signal)) > 0) {
        on_signal();
        return;
      }
    }
  });
}

StopSignals::~StopSignals() {
  watching_ = false;
  loop_.cancel(signals_.get());
}

}  // namespace sanfs
