#include "common/protocol/held_locks.h"

#include "common/protocol/convert.h"

namespace sanfs {

void HeldLocks::put(const wire::Lock& lock) {
  const ByteRange range = from_wire(lock.range());
  shared.erase(range);
  exclusive.erase(range);
  if (lock.kind() == wire::Lock::NONE) return;
  process = lock.process();
  (lock.kind() == wire::Lock::SHARED ? shared : exclusive).assign(range);
}

}  // namespace sanfs
