#include "mds/ops/operation.h"
#include "mds/tree/layout.h"

namespace sanfs::mds {
namespace {

// Everyone forgets a file's layout, and no one is left with the right to create in a directory.
constexpr Limit kRestriping{Lease::kNamed, kWritingAll};

Result<Striping> changed_striping(Striping striping, const wire::SetLayout& request,
                                  const AgTable& ags) {
  if (request.has_columns()) striping.columns = request.columns();
  if (request.has_unit_blocks()) striping.unit_blocks = request.unit_blocks();
  if (request.has_replicas()) striping.replicas = request.replicas();
  if (request.sets_ags()) {
    const std::set<uint32_t> listed(request.ags().begin(), request.ags().end());
    striping.ags.clear();
    for (const uint32_t ag : listed) {
      if (TRY(ags.find(AgNumber{ag}))->description().is_draining)
        return fail(EINVAL, "AG {} is being drained", ag);
      striping.ags.push_back(AgNumber{ag});
    }
  }
  if (!striping.for_new_file({}, 1).valid()) return fail(EINVAL, "there can be no such layout");
  const size_t count = striping.ags.empty() ? ags.kept().size() : striping.ags.size();
  if (striping.replicas > std::max<size_t>(count, 1)) {
    return fail(EINVAL, "{} replicas need as many AGs, and {} {}", striping.replicas,
                striping.ags.empty() ? "the filesystem has" : "the list has", count);
  }
  return striping;
}

Status set_layout(Operation& operation, const wire::SetLayout& request,
                  wire::SetLayout::Reply& reply) {
  AgTable& ags = operation.call.ags();
  Inode inode = TRY(operation.inode(InodeNumber{request.inode()}, kRestriping));
  if (!inode.attributes.is_file() && !inode.attributes.is_directory())
    return fail(EINVAL, "only files and directories have a layout");
  TRY(operation.require_room());
  const Striping old = inode.striping;
  Striping& striping = inode.striping = TRY(changed_striping(old, request, ags));
  if (striping.columns == 0 && inode.attributes.is_file())
    striping = striping.for_new_file(inode.number(), ags.online().size());

  if (!TRY(Layout(operation.transaction, inode).read(LayoutRange::all(), 1)).empty()) {
    if (striping.columns != old.columns || striping.unit_blocks != old.unit_blocks ||
        striping.replicas < old.replicas) {
      return fail(ENOTEMPTY,
                  "a file that has blocks keeps its stripes and cannot lose replicas; "
                  "set the layout of a directory, and copy the file into that");
    }
    reply.set_lacks_copies(striping.replicas > old.replicas);
  }
  if (striping.replicas > 1) {
    Big<Copies>& copies = TRY(operation.transaction.edit_master())->copies;
    if (copies == Copies::kNeverAsked) copies = Copies::kComplete;
    if (reply.lacks_copies()) copies = Copies::kLacking;
    ags.gives_up_on_silence = true;
  }
  return operation.tree.save(inode);
}

}  // namespace

Result<wire::SetLayout::Reply> serve(Call& call, const wire::SetLayout& request) {
  if (call.peer.is_client()) return fail(EPERM);  // Its own leases would not be recalled.
  auto reply = TRY(Operation::run(call, request, set_layout));
  TRY(call.store().sync());
  return reply;
}

}  // namespace sanfs::mds
