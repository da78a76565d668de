sanfs_library(sanfs_space ag_list.cpp ag_table.cpp allocator.cpp allowances.cpp free_list.cpp free_space.cpp
  grants.cpp members.cpp served_ag.cpp
  USES sanfs_ag sanfs_store)
