#pragma once

#include <map>

#include "common/base/latencies.h"
#include "common/base/units.h"
#include "common/protocol/messages.h"

namespace sanfs::mds {

// What the server keeps only to tell of it.
struct Figures {
  uint64_t requests = 0;
  std::map<MessageKind, Latencies> latencies;
  std::map<ClientId, wire::Activity> activities;  // From a call for them until they are passed on.
};

}  // namespace sanfs::mds
