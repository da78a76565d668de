#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

Status lookup(Operation& operation, const wire::Lookup& request, wire::Lookup::Reply& reply) {
  const Name name = from_wire(request.name());
  operation.grant(TRY(operation.directory_of(name, kReading)));
  const auto entry = TRY(operation.tree.find(name.directory, name.name));
  if (!entry) {
    operation.report_absent(name);
    return {};
  }
  if (request.for_removal()) {
    operation.offer(TRY(operation.tree.load(*entry)), name, kToRemove);
  } else {
    operation.grant(TRY(operation.inode(*entry, kReading)), &name);
  }
  reply.set_inode(raw(entry->number));
  return {};
}

}  // namespace

Result<wire::Lookup::Reply> serve(Call& call, const wire::Lookup& request) {
  return Operation::run(call, request, lookup);
}

}  // namespace sanfs::mds
