#pragma once

#include "ag-tools/admin/commands.h"
#include "common/io/host_loop.h"
#include "common/io/world.h"

namespace sanfs::tools {

// The subcommands that work on the data, for which this program joins as a client.
struct Mender {
  // `ag` may be "meta", and `member` is a number or a path. Without a `device`, it is the same
  // again.
  Result<Report> replace(const std::string& ag, const std::string& member,
                         const std::optional<std::string>& device) const;
  Result<Report> drain(AgNumber ag) const;
  Result<Report> scrub() const;

  HostLoop& loop;
  World& world;
  std::vector<Dialer> servers;
  // As typed.
  std::string rate;
  std::string size;
  bool force = false;
};

void print_mending(const Report& report);

}  // namespace sanfs::tools
