#pragma once

#include "ag-tools/admin/commands.h"
#include "common/io/world.h"
#include "common/srp/control.h"

namespace sanfs::tools {

// `sanfs volume`, which asks a storage target.
struct VolumeCommand {
  // `words` follow "volume".
  static Result<VolumeCommand> parse(std::span<const std::string> words, const std::string& size,
                                     bool force);

  Address target;
  std::function<Result<Report>(World&, Caller&)> ask;
  void (*print)(const Report&) = nullptr;
};

}  // namespace sanfs::tools
