#include "common/base/host.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/text.h"

namespace sanfs {

Host Host::current() {
  utsname system{};
  ::uname(&system);
  Host host{.name = system.nodename, .process = static_cast<uint32_t>(::getpid())};
  // Diskless nodes often share one machine id, so the name counts too.
  const std::string machine = read_text_file("/etc/machine-id").value_or("");
  if (!machine.empty()) host.machine = fingerprint(text_bytes(machine + host.name));
  host.boot =
      fingerprint(text_bytes(read_text_file("/proc/sys/kernel/random/boot_id").value_or("")));
  return host;
}

}  // namespace sanfs
