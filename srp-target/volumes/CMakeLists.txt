sanfs_library(sanfs_volumes disk.cpp pool.cpp stored_ranges.cpp volume.cpp USES sanfs_protocol)
sanfs_messages(sanfs_volumes state.proto)
sanfs_library(sanfs_rocks rocks_records.cpp USES sanfs_io PkgConfig::rocksdb)
