#include "mds/tree/directory_tree.h"

#include <climits>

namespace sanfs::mds {
namespace {

constexpr uint64_t kCollisions = uint64_t{1} << kCollisionBits;

Entry hidden_home(const Inode& inode) {
  return {.place = {parent_hash(kHiddenParent), raw(inode.number())},
          .number = inode.number(),
          .kind = inode.home.kind};
}

bool same_hash(const EntryPlace& place, const EntryPlace& first) {
  return place.parent_hash == first.parent_hash && place.name_hash - first.name_hash < kCollisions;
}

// A directory's link count includes the ".." of each directory in it.
void count_entry(Inode& directory, const Inode& child, int change) {
  directory.entry_count += change;
  if (child.attributes.is_directory()) directory.attributes.link_count += change;
}

}  // namespace

DirectoryTree::DirectoryTree(Transaction& transaction)
    : transaction_(transaction),
      entries_(metadata_tree<DirectoryKey>(transaction, MetadataTree::kDirectory)),
      index_(metadata_tree<InodeKey>(transaction, MetadataTree::kInodeIndex)),
      blobs_(transaction) {}

EntryPlace DirectoryTree::first_place(InodeNumber directory, std::string_view name) const {
  const MasterSuperblock& geometry = transaction_.geometry();
  const uint32_t bits = std::clamp<uint32_t>(geometry.name_hash_bits, 1, kNameHashBits);
  const uint64_t hash = keyed_hash(geometry.name_hash_key, text_bytes(name)) >> (64 - bits);
  return {parent_hash(directory), (hash + 1) << kCollisionBits};  // Low cookies are for the dots.
}

Status DirectoryTree::scan(EntryPlace from, Visitor visit) {
  Cursor cursor = TRY(entries_.at_least({from}));
  while (cursor.valid()) {
    const Entry entry = TRY(decode_entry(cursor));
    std::optional<Inode> inode;
    if (entry.holds_inode) inode = TRY(decode_inode(cursor));
    if (!TRY(visit(entry, inode ? &*inode : nullptr))) break;
    TRY(cursor.next());
  }
  return {};
}

Status DirectoryTree::list(InodeNumber directory, uint64_t after, Visitor visit) {
  if (after == std::numeric_limits<uint64_t>::max()) return {};
  return scan({parent_hash(directory), after + 1}, [&](const Entry& entry, const Inode* inode) {
    if (parent_of(entry.place) != directory) return Result<bool>(false);
    seen.push_back(entry.number);
    return visit(entry, inode);
  });
}

Status DirectoryTree::list_everything(Visitor visit) { return scan({}, visit); }
Result<std::vector<Inode>> DirectoryTree::made_after(InodeNumber number, InodeNumber directory,
                                                     size_t count) {
  std::vector<Inode> found;
  Cursor cursor = TRY(index_.at_least({InodeNumber{raw(number) + 1}}));
  for (; cursor.valid() && count > 0; --count) {
    const Entry entry{.place = TRY(cursor.value_as<EntryPlace>()),
                      .number = cursor.key<InodeKey>().inode};
    if (parent_of(entry.place) == directory) found.push_back(TRY(load(entry)));
    TRY(cursor.next());
  }
  return found;
}

Result<std::vector<InodeNumber>> DirectoryTree::numbers_from(InodeNumber first, size_t count) {
  std::vector<InodeNumber> found;
  for (Cursor cursor = TRY(index_.at_least({first})); cursor.valid() && found.size() < count;) {
    found.push_back(cursor.key<InodeKey>().inode);
    TRY(cursor.next());
  }
  return found;
}

Result<std::optional<Entry>> DirectoryTree::find(InodeNumber directory, std::string_view name) {
  const EntryPlace first = first_place(directory, name);
  Cursor cursor = TRY(entries_.at_least({first}));
  while (cursor.valid() && same_hash(cursor.key<DirectoryKey>().place, first)) {
    if (cursor.key<DirectoryKey>().type == RecordType::kMetadata) {
      Entry entry = TRY(decode_entry(cursor));
      if (entry.name == name) return entry;
    }
    TRY(cursor.next());
  }
  return std::nullopt;
}

// Takes the lowest collision number that is free.
Result<Entry> DirectoryTree::new_entry(const Inode& inode, InodeNumber directory,
                                       std::string_view name) {
  const EntryPlace first = first_place(directory, name);
  EntryPlace place = first;
  Cursor cursor = TRY(entries_.at_least({first}));
  while (cursor.valid() && same_hash(cursor.key<DirectoryKey>().place, first)) {
    if (cursor.key<DirectoryKey>().place.name_hash == place.name_hash) place.name_hash += 1;
    TRY(cursor.next());
  }
  if (!same_hash(place, first)) return fail(ENOSPC, "too many names have the same hash");
  return Entry{place, std::string(name), inode.number(), inode.home.kind};
}

Result<Inode> DirectoryTree::load(InodeNumber number) {
  const Cursor cursor = TRY(index_.find({number}));
  if (!cursor.valid()) return fail(ESTALE);
  const auto place = TRY(cursor.value_as<EntryPlace>());
  return load({.place = place, .number = number});
}

Result<Inode> DirectoryTree::load(const Entry& entry) {
  seen.push_back(entry.number);
  const EntryPlace hidden{parent_hash(kHiddenParent), raw(entry.number)};
  Cursor cursor =
      TRY(entries_.find({entry.holds_inode ? entry.place : hidden, RecordType::kMetadata}));
  if (cursor.valid()) {
    Inode inode = TRY(decode_inode(cursor));
    if (inode.number() == entry.number) return inode;
  }
  return fail(EIO, "inode {} is damaged: its records are not where they should be",
              raw(entry.number));
}

Status DirectoryTree::save(Inode& inode) {
  changed.push_back(inode.number());
  const Charge charge = Charge::of(inode.attributes);
  TRY(Ledger(transaction_).change(std::exchange(inode.charged, charge), charge));
  TRY(entries_.put({inode.home.place, RecordType::kMetadata},
                   encode_metadata(inode.home, &inode.attributes)));
  return entries_.put({inode.home.place, inode.body_type()}, encode_body(inode));
}

Status DirectoryTree::settle(Inode& inode, Entry home) {
  inode.home = std::move(home);
  TRY(index_.put({inode.number()}, packed_bytes(inode.home.place)));
  return save(inode);
}

Status DirectoryTree::erase_records(const Inode& inode) {
  TRY(entries_.erase({inode.home.place, inode.body_type()}));
  return entries_.erase({inode.home.place, RecordType::kMetadata});
}

Status DirectoryTree::relocate(Inode& inode, Entry home) {
  TRY(erase_records(inode));
  return settle(inode, std::move(home));
}

Status DirectoryTree::hide(Inode& inode) { return relocate(inode, hidden_home(inode)); }

Status DirectoryTree::put_name(Entry entry) {
  entry.holds_inode = false;
  return entries_.put({entry.place, RecordType::kMetadata}, encode_metadata(entry, nullptr));
}

std::string DirectoryTree::path_of(InodeNumber number) {
  std::string path;
  while (number != kRootInode && path.size() < PATH_MAX) {
    const Result<Inode> inode = load(number);
    if (!inode || inode->parent() == kHiddenParent) break;
    path.insert(0, "/" + inode->home.name);
    number = inode->parent();
  }
  if (number != kRootInode) return fmt::format("inode {}{}", raw(number), path);
  return path.empty() ? "/" : path;
}

Status DirectoryTree::count_new(Inode& inode) {
  inode.home.kind = inode.attributes.mode & S_IFMT;
  TRY(transaction_.edit_master())->inode_count += 1;
  return {};
}

Status DirectoryTree::create(Inode& inode, Inode& directory, std::string_view name) {
  TRY(count_new(inode));
  if (inode.head.size() > kInlineBytes) {
    TRY(blobs_.replace(inode.number(), BlobKind::kTarget, 0, inode.head.substr(kInlineBytes)));
    inode.head.resize(kInlineBytes);
  }
  count_entry(directory, inode, +1);
  return settle(inode, TRY(new_entry(inode, directory.number(), name)));
}

Status DirectoryTree::create_hidden(Inode& inode) {
  TRY(count_new(inode));
  return settle(inode, hidden_home(inode));
}

Status DirectoryTree::link(Inode& inode, Inode& directory, std::string_view name) {
  if (inode.parent() != kHiddenParent) {
    const Entry first_name = inode.home;
    TRY(hide(inode));
    TRY(put_name(first_name));
  }
  ++inode.attributes.link_count;
  count_entry(directory, inode, +1);
  return put_name(TRY(new_entry(inode, directory.number(), name)));
}

Status DirectoryTree::unlink(Inode& inode, Inode& directory, const Entry& entry) {
  count_entry(directory, inode, -1);
  if (!entry.holds_inode) {
    --inode.attributes.link_count;
    return entries_.erase({entry.place, RecordType::kMetadata});
  }
  inode.attributes.link_count = 0;
  return hide(inode);
}

Status DirectoryTree::take_out(const Named& named) {
  count_entry(named.directory, named.inode, -1);
  if (named.entry.holds_inode) return erase_records(named.inode);
  return entries_.erase({named.entry.place, RecordType::kMetadata});
}

Status DirectoryTree::put_in(const Named& named, Inode& directory, Entry place) {
  count_entry(directory, named.inode, +1);
  Entry entry{place.place, std::move(place.name), named.entry.number, named.entry.kind};
  if (named.entry.holds_inode) return settle(named.inode, std::move(entry));
  return put_name(std::move(entry));
}

Status DirectoryTree::move(Inode& inode, Inode& from, const Entry& entry, Inode& to,
                           std::string_view name) {
  const Named moved{inode, from, entry};
  TRY(take_out(moved));
  return put_in(moved, to, TRY(new_entry(inode, to.number(), name)));
}

Status DirectoryTree::exchange(const Named& one, const Named& other) {
  TRY(take_out(one));
  TRY(take_out(other));
  TRY(put_in(one, other.directory, other.entry));
  return put_in(other, one.directory, one.entry);
}

Status DirectoryTree::destroy(const Inode& inode) {
  TRY(blobs_.replace(inode.number(), BlobKind::kTarget, inode.target_blob_bytes(), {}));
  TRY(blobs_.replace(inode.number(), BlobKind::kExtended, inode.attributes.extended_bytes, {}));
  TRY(transaction_.edit_master())->inode_count -= 1;
  TRY(Ledger(transaction_).change(inode.charged, {}));
  TRY(index_.erase({inode.number()}));
  return erase_records(inode);
}

Result<std::string> DirectoryTree::read_target(const Inode& inode) {
  return inode.head +
         TRY(blobs_.read(inode.number(), BlobKind::kTarget, inode.target_blob_bytes()));
}

Result<ExtendedAttributes> DirectoryTree::read_extended(const Inode& inode) {
  return decode_extended(
      TRY(blobs_.read(inode.number(), BlobKind::kExtended, inode.attributes.extended_bytes)));
}

Status DirectoryTree::write_extended(Inode& inode, std::string_view encoded) {
  const size_t old_size = std::exchange(inode.attributes.extended_bytes, encoded.size());
  return blobs_.replace(inode.number(), BlobKind::kExtended, old_size, encoded);
}

}  // namespace sanfs::mds
