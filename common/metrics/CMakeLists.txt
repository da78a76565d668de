sanfs_library(sanfs_metrics exporter.cpp USES sanfs_net PkgConfig::prometheus-cpp-pull)
