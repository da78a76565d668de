// What a server tells systemd, if that has started it.
#pragma once

#include <string>

namespace sanfs {

// These may be called again when the status changes.
void announce_ready(const std::string& status);
void log_and_announce_ready(const std::string& status);

void announce_stopping();

}  // namespace sanfs
