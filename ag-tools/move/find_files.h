#pragma once

#include <absl/functional/function_ref.h>

#include "common/base/result.h"
#include "common/protocol/messages.h"

namespace sanfs::tools {

using FoundFiles = google::protobuf::RepeatedPtrField<wire::FindFiles::File>;

// Shows `visit` each page of what the server finds, in the order of the inodes.
template <class Server>
Status find_files(Server& server, wire::FindFiles search,
                  absl::FunctionRef<Status(const FoundFiles&)> visit) {
  do {
    const auto page = TRY(server.call(search));
    TRY(visit(page.files()));
    search.set_from(page.next());
  } while (search.from() != 0);
  return {};
}

}  // namespace sanfs::tools
