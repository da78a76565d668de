#pragma once

#include "common/io/uring_loop.h"
#include "srp-target/volumes/records.h"

namespace sanfs::target {

// Records in a RocksDB database, which is made if `folder` has none.
Result<std::unique_ptr<Records>> open_rocks_records(UringLoop& loop, const std::string& folder);

}  // namespace sanfs::target
