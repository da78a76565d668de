#include "common/protocol/lease.h"

namespace sanfs {

ByteRange Portion::whole_units() const {
  if (range.empty()) return {};
  const FileOffset last = range.end - 1;
  const FileOffset end = last - (last.value % kUnitBytes) + kUnitBytes;
  const FileOffset begin = range.begin - (range.begin.value % kUnitBytes);
  return end > last ? ByteRange{begin, end} : ByteRange::from(begin);
}

void Holding::extend(Portion portion) {
  readable.assign(portion.range);
  if (portion.writing) writable.assign(portion.range);
}

void Holding::reduce(const Limit& limit) {
  lease = std::min(lease, limit.lease);
  writable.erase(limit.taken.range);
  if (limit.taken.writing) readable.erase(limit.taken.range);
}

}  // namespace sanfs
