#include "common/io/shell.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace sanfs {
namespace {

constexpr Duration kPollInterval = 10ms;

// In a process group of its own, and with none of our signals blocked or ignored.
Result<pid_t> spawn(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t ignored;
  sigemptyset(&ignored);
  sigaddset(&ignored, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &ignored);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], nullptr, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return fail_system(error, "cannot run " + words.back());
  return child;
}

}  // namespace

Status run_in_shell(HostLoop& loop, const std::string& command,
                    const std::map<std::string, std::string>& variables, Duration patience) {
  std::vector<std::string> words{"env"};
  for (const auto& [name, value] : variables) words.push_back(fmt::format("{}={}", name, value));
  words.insert(words.end(), {"/bin/sh", "-c", command});
  const pid_t child = TRY(spawn(std::move(words)));
  const Instant deadline = loop.now() + patience;
  int status = -1;
  while (::waitpid(child, &status, WNOHANG) == 0) {
    if (loop.now() > deadline) ::kill(-child, SIGKILL);
    loop.sleep(kPollInterval);
  }
  if (status == 0) return {};
  if (WIFEXITED(status)) return fail(EIO, "'{}' exited with {}", command, WEXITSTATUS(status));
  return fail(EIO, "'{}' was killed, or took over {} s", command, patience / 1s);
}

}  // namespace sanfs
