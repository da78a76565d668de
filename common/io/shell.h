#pragma once

#include <map>
#include <string>

#include "common/io/host_loop.h"

namespace sanfs {

// Runs `command` in /bin/sh, with `variables` added to its environment. Fails unless it exits with
// 0 within `patience`, after which it is killed.
Status run_in_shell(HostLoop& loop, const std::string& command,
                    const std::map<std::string, std::string>& variables, Duration patience);

}  // namespace sanfs
