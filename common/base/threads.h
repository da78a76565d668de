#pragma once

#include <absl/cleanup/cleanup.h>

#include <csignal>

namespace sanfs {

// The threads that `start` makes inherit the mask, and so leave all signals to the loop.
template <class Start>
auto with_signals_blocked(Start start) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &before);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  return start();
}

}  // namespace sanfs
