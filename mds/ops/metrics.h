#pragma once

#include "common/metrics/exporter.h"
#include "mds/ops/call.h"

namespace sanfs::mds {

void sample_metrics(Services& services, Samples& samples);

}  // namespace sanfs::mds
