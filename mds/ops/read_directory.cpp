#include "mds/ops/operation.h"

namespace sanfs::mds {
namespace {

constexpr int kEntriesPerReply = 256;

constexpr Limit kToRead{.taken = kReadingAll, .if_convenient = true};

Status read_directory(Operation& operation, const wire::ReadDirectory& request,
                      wire::ReadDirectory::Reply& reply) {
  const Inode directory = TRY(operation.directory(InodeNumber{request.directory()}, kReading));
  const Limit& limit = request.for_removal() ? kToRemove : kToRead;
  operation.grant(directory);
  reply.set_parent(raw(directory.parent() == kHiddenParent ? kRootInode : directory.parent()));
  reply.set_last(true);
  const auto add = [&](const Entry& entry, const Inode* inode) {
    if (reply.entries_size() == kEntriesPerReply) {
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

}  // namespace

Result<wire::ReadDirectory::Reply> serve(Call& call, const wire::ReadDirectory& request) {
  return Operation::run(call, request, read_directory);
}

}  // namespace sanfs::mds
