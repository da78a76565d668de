#include "common/base/service.h"

#include <systemd/sd-daemon.h>

#include "common/base/log.h"
#include "common/base/text.h"

namespace sanfs {

void announce_ready(const std::string& status) {
  sd_notifyf(0, "READY=1\nSTATUS=%s", printable(status).c_str());
}

void log_and_announce_ready(const std::string& status) {
  log::info("{}", status);
  announce_ready(status);
}

void announce_stopping() { sd_notify(0, "STOPPING=1\nSTATUS=stopping"); }

}  // namespace sanfs
