#include "client/fuse/daemon.h"

#include <fcntl.h>
#include <sys/wait.h>

#include <array>

#include "common/base/log.h"

namespace sanfs::client {

Result<Daemon> Daemon::fork() {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_system(errno, "cannot make a pipe");
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  const pid_t child = ::fork();
  if (child < 0) return fail_system(errno, "cannot go into the background");
  if (child == 0) return Daemon(std::move(writing));

  writing = Descriptor();
  char signal = 0;
  if (::read(reading.get(), &signal, 1) == 1) std::_Exit(0);
  int status = 0;
  ::waitpid(child, &status, 0);
  std::_Exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

void Daemon::detach(const std::string& program) {
  log::to_syslog(program);
  ::setsid();
  std::ignore = ::chdir("/");
  const Descriptor nothing(::open("/dev/null", O_RDWR | O_CLOEXEC));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (nothing) ::dup2(nothing.get(), stream);
  }
  std::ignore = ::write(ready_.get(), "", 1);
}

}  // namespace sanfs::client
