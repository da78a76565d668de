#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

constexpr Limit kToRead{.taken = kReadingAll, .if_convenient = true};

Status read_directory(Operation& operation, const wire::ReadDirectory& request,
                      wire::ReadDirectory::Reply& reply) {
  const Inode directory = TRY(operation.directory(InodeNumber{request.directory()}, kReading));
  const Limit& limit = request.for_removal() ? kToRemove : kToRead;
  operation.grant(directory);
  reply.set_parent(raw(directory.parent() == kHiddenParent ? kRootInode : directory.parent()));
  reply.set_last(true);
  const auto add = [&](const Entry& entry, const Inode* inode) {
    if (reply.entries_size() == kEntriesPerPage) {
      reply.set_last(false);
      return false;
    }
    wire::ReadDirectory::Entry& listed = *reply.add_entries();
    listed.set_name(entry.name);
    listed.set_inode(raw(entry.number));
    listed.set_mode(entry.kind);
    listed.set_cookie(entry.place.name_hash);
    if (inode != nullptr) operation.offer(*inode, {directory.number(), entry.name}, limit);
    return true;
  };
  return operation.tree.list(directory.number(), request.after(), add);
}

Status read_successors(Operation& operation, const wire::ReadSuccessors& request,
                       wire::ReadSuccessors::Reply& /*reply*/) {
  const InodeNumber directory{request.directory()};
  const auto found = TRY(operation.tree.made_after(InodeNumber{request.after()}, directory,
                                                   std::min(request.count(), kEntriesPerPage)));
  for (const Inode& inode : found) {
    operation.offer(inode, {directory, inode.home.name},
                    request.for_removal() ? kToRemove : kToRead);
  }
  return {};
}

}  // namespace

Result<wire::ReadDirectory::Reply> serve(Call& call, const wire::ReadDirectory& request) {
  return Operation::run(call, request, read_directory);
}

Result<wire::ReadSuccessors::Reply> serve(Call& call, const wire::ReadSuccessors& request) {
  return Operation::run(call, request, read_successors);
}

}  // namespace sanfs::mds
