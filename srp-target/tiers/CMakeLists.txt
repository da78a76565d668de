sanfs_library(sanfs_tiers heat.cpp memory_cache.cpp read_cache.cpp tier_reader.cpp
  tier_stack.cpp tiers.cpp write_cache.cpp USES sanfs_volumes absl::flat_hash_map)
