sanfs_library(sanfs_format block.cpp extended.cpp striping.cpp superblocks.cpp USES sanfs_io)
