// The journal's records: the bytes of a page that a transaction changed, and no others.
//
// Replay needs no whole image of a page, even a torn one. Whatever mix of old and new sectors the
// device holds, every byte in which they can differ was changed since the last checkpoint, and so
// is in the journal. The checksum is among those bytes, which proves the outcome.
#pragma once

#include <absl/functional/function_ref.h>

#include "common/format/journal.h"
#include "mds/store/page_cache.h"

namespace sanfs::mds {

// Appends a record. A null `before` stands for a new page.
void encode_change(ByteVector& out, Location location, const PageBytes* before,
                   const PageBytes& after);

Status for_each_change(Bytes records,
                       absl::FunctionRef<Status(const PageChange&, Bytes runs)> visit);

Status apply_runs(Bytes runs, PageBytes& page);

Status check_changes(Bytes records);

}  // namespace sanfs::mds
