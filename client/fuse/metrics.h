#pragma once

#include "client/fuse/requests.h"
#include "common/metrics/exporter.h"

namespace sanfs::client {

void sample_metrics(Context& context, Samples& samples);

}  // namespace sanfs::client
