sanfs_library(sanfs_net address.cpp cluster_key.cpp send_queue.cpp stream_link.cpp tcp.cpp tls.cpp
  rdma/endpoint.cpp rdma/fabric.cpp rdma/queue_pair.cpp rdma/verbs_link.cpp
  USES sanfs_io OpenSSL::SSL PkgConfig::libibverbs PkgConfig::librdmacm)
