// Work on the data of a filesystem that is in use. It is done by a client like any other, under
// exclusive leases, so it needs no recovery of its own: run again, it goes on where it was.
#pragma once

#include "ag-tools/move/walk.h"

namespace sanfs::tools {

struct Outcome {
  uint64_t files = 0;
  uint64_t blocks = 0;
  uint64_t mended = 0;  // Rows and blocks.
  bool lacks_copies = false;
  std::vector<Casualty> casualties;
};

// Fills a member of a protected AG, or a half of the metadata mirror, with what is in use there.
Result<Outcome> rebuild(client::Session& session, const wire::BeginRebuild& request,
                        const wire::BeginRebuild::Reply& begun, const Supervision& supervision);

// Moves all that files have on the AG to others, from their other replicas where it is lost.
Result<Outcome> drain(client::Session& session, AgNumber ag, const Supervision& supervision);

// Compares mirrors, parity and replicas, mends what can be told, and makes the copies that are
// lacking.
Result<Outcome> scrub(client::Session& session, const Supervision& supervision);

}  // namespace sanfs::tools
