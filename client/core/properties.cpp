#include "client/core/properties.h"

namespace sanfs::client {

Result<Attributes> Properties::attributes(Inode& inode) {
  TRY(leases_.refresh(inode));
  return inode.attributes();
}

Status Properties::change(Inode& inode, const AttributeChanges& changes) {
  wire::SetAttributes request;
  request.set_inode(raw(inode.number));
  request.set_cleared_mode(changes.cleared_mode);
  if (changes.mode) request.set_mode(*changes.mode);
  if (changes.user) request.set_user(*changes.user);
  if (changes.group) request.set_group(*changes.group);
  if (changes.accessed) {
    to_wire(*changes.accessed, request.mutable_accessed());
    inode.read_at.reset();
  }
  if (changes.modified) {
    to_wire(*changes.modified, request.mutable_modified());
    if (inode.data) inode.data->forget_modified();
  }
  if (delegation_.set_attributes(inode, request)) return {};
  const auto ask_server = [&]() -> Status {
    const AtServer at_server(inode);
    TRY(server_.call(request));
    return {};
  };
  if (!inode.data || !delegation_.moves_into_quota(inode, request)) return ask_server();
  return leases_.without_writes(inode, [&]() -> Status {
    TRY(write_behind_.commit(inode, false));
    return ask_server();
  });
}

Status Properties::resize(Inode& file, uint64_t size) {
  if (!file.data) return fail(file.reported.is_directory() ? EISDIR : EINVAL);
  return leases_.use_alone(file, [&]() -> Status {
    if (file.data->must_commit_to_resize(FileOffset(size))) TRY(write_behind_.commit(file, false));
    TRY(file.data->resize(FileOffset(size)));
    write_behind_.note_change(file);
    return {};
  });
}

// An update that overtakes the answer may drop it again.
Result<const ExtendedAttributes*> Properties::extended(Inode& inode) {
  TRY(server_.await_lease());
  if (!inode.knows_permissions()) inode.extended.reset();
  while (!inode.extended) {
    wire::ReadExtended request;
    request.set_inode(raw(inode.number));
    TRY(server_.call(request));
  }
  return &*inode.extended;
}

Status Properties::change_extended(Inode& inode, const ExtendedChange& change) {
  wire::SetExtended request;
  request.set_inode(raw(inode.number));
  request.set_name(change.name);
  if (change.value) request.set_value(*change.value);
  request.set_must_exist(change.must_exist);
  request.set_must_be_new(change.must_be_new);
  request.set_cleared_mode(change.cleared_mode);
  const AtServer at_server(inode);
  TRY(server_.call(request));
  return {};
}

}  // namespace sanfs::client
