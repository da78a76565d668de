sanfs_library(sanfs_net address.cpp cluster_key.cpp tcp.cpp tls.cpp USES sanfs_io OpenSSL::SSL)
