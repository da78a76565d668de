#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

Status get_layout(Operation& operation, const wire::GetLayout& request,
                  wire::GetLayout::Reply& reply) {
  Inode file = TRY(operation.leased_file(InodeNumber{request.inode()}));
  return describe_layout(operation.transaction, file, LayoutBlock(request.from()),
                         *reply.mutable_layout());
}

Status inspect(Operation& operation, const wire::Inspect& request, wire::Inspect::Reply& reply) {
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kReadingCommitted));
  to_wire(inode.attributes, reply.mutable_attributes());
  return describe_layout(operation.transaction, inode, LayoutBlock(request.from()),
                         *reply.mutable_layout());
}

}  // namespace

Result<wire::GetLayout::Reply> serve(Call& call, const wire::GetLayout& request) {
  return Operation::run(call, request, get_layout);
}

Result<wire::Inspect::Reply> serve(Call& call, const wire::Inspect& request) {
  return Operation::run(call, request, inspect);
}

}  // namespace sanfs::mds
