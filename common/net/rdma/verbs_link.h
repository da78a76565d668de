#pragma once

#include "common/net/rdma/endpoint.h"
#include "common/net/rdma/fabric.h"
#include "common/net/rdma/queue_pair.h"

namespace sanfs {

// A link on an endpoint whose route is known. With the peer's `greeting`, it is the side that was
// called.
Result<std::unique_ptr<Link>> verbs_link(Fabric& fabric, std::unique_ptr<Endpoint> endpoint,
                                         std::optional<ByteVector> greeting,
                                         std::shared_ptr<Domain> domain = {});

}  // namespace sanfs
