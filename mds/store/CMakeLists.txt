sanfs_library(sanfs_store bitmap.cpp btree.cpp btree_check.cpp journal.cpp metadata_device.cpp node.cpp
  page_cache.cpp page_change.cpp store.cpp transaction.cpp
  USES sanfs_ag absl::flat_hash_map)
