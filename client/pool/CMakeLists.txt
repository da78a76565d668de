sanfs_library(sanfs_pool block.cpp hosted_pool.cpp lender.cpp peer.cpp pool.cpp shelf.cpp slab.cpp
  USES sanfs_protocol absl::btree absl::flat_hash_map)
