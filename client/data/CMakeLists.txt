sanfs_library(sanfs_data activity.cpp ag_map.cpp ag_search.cpp ag_set.cpp commit.cpp
  file_charges.cpp file_data.cpp file_layout.cpp file_plan.cpp placement.cpp pooled_file.cpp
  quotas.cpp range_lock.cpp read_ahead.cpp space_pool.cpp transfer.cpp uplink.cpp write_gatherer.cpp
  USES sanfs_pool)
