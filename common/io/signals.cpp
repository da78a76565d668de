#include "common/io/signals.h"

#include <sys/signalfd.h>

#include <csignal>

namespace sanfs {

namespace {

Descriptor open_signals() {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  sigaddset(&set, SIGINT);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  Descriptor signals(::signalfd(-1, &set, SFD_CLOEXEC));
  INVARIANT(signals);
  return signals;
}

}  // namespace

StopSignals::StopSignals(HostLoop& loop, Task on_signal)
    : signals_(open_signals()),
      watcher_(loop, signals_.get(), [this, on_signal = std::move(on_signal)]() mutable {
        signalfd_siginfo signal{};
        if (::read(signals_.get(), &signal, sizeof(signal)) > 0) on_signal();
      }) {}

}  // namespace sanfs
