#pragma once

#include "common/io/host_loop.h"
#include "srp-target/volumes/records.h"

namespace rocksdb {
class Env;
}

namespace sanfs::target {

// Runs a call that may block, and returns when it has.
using Blocker = std::move_only_function<void(absl::FunctionRef<void()>)>;

// Records in a RocksDB database, which is made if `folder` has none.
Result<std::unique_ptr<Records>> open_rocks_records(HostLoop& loop, const std::string& folder);
Result<std::unique_ptr<Records>> open_rocks_records(Blocker blocker, rocksdb::Env& files,
                                                    const std::string& folder);

}  // namespace sanfs::target
