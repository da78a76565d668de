sanfs_library(sanfs_ops call.cpp operation.cpp receipts.cpp
  evict.cpp acquire.cpp add_ag.cpp allocate.cpp commit.cpp create.cpp
  extended.cpp get_layout.cpp link.cpp lock.cpp log.cpp lookup.cpp membership.cpp punch.cpp
  read_directory.cpp read_link.cpp remove.cpp rename.cpp reserve.cpp set_attributes.cpp status.cpp
  truncate.cpp drain.cpp find_files.cpp grow.cpp rebuild.cpp scrub.cpp set_layout.cpp
  activity.cpp allowance.cpp metrics.cpp pool.cpp quota.cpp
  USES sanfs_membership sanfs_metrics)
