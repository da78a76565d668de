sanfs_library(sanfs_format block.cpp striping.cpp superblocks.cpp USES sanfs_io)
