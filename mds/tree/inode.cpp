#include "mds/tree/inode.h"

namespace sanfs::mds {
namespace {

// Multiplying by an odd number permutes the 64-bit integers, so no two directories collide.
constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
constexpr uint64_t kInverse = 0xf1de83e19937733d;
static_assert(kMultiplier * kInverse == 1);

StripingRecord to_record(const Striping& striping) {
  return {striping.unit_blocks, striping.columns, striping.first_ag,
          static_cast<uint8_t>(striping.replicas), static_cast<uint8_t>(striping.ags.size())};
}

void append_ags(ByteVector& value, const Striping& striping) {
  for (const AgNumber ag : striping.ags) append(value, packed_bytes(Big<uint16_t>(raw(ag))));
}

// Takes its AGs off the front of `rest`. False if they are not there.
bool decode_striping(const StripingRecord& record, Bytes& rest, Striping& striping) {
  striping = {record.unit_blocks, record.columns, record.first_ag, record.replicas};
  while (striping.ags.size() < record.ag_count) {
    const auto* ag = consume<Big<uint16_t>>(rest);
    if (ag == nullptr) return false;
    striping.ags.push_back(AgNumber{ag->get()});
  }
  return true;
}

AttributesRecord to_record(const Attributes& attributes) {
  return {.user = attributes.user,
          .group = attributes.group,
          .link_count = attributes.link_count,
          .device = attributes.device,
          .extended_bytes = attributes.extended_bytes,
          .size = attributes.size,
          .blocks = attributes.blocks,
          .accessed = PackedTime::of(attributes.accessed),
          .modified = PackedTime::of(attributes.modified),
          .changed = PackedTime::of(attributes.changed),
          .quota_tree = attributes.quota_tree};
}

Attributes from_record(uint32_t mode, const AttributesRecord& record) {
  return {.mode = mode,
          .user = record.user,
          .group = record.group,
          .link_count = record.link_count,
          .device = record.device,
          .extended_bytes = record.extended_bytes,
          .size = record.size,
          .blocks = record.blocks,
          .accessed = record.accessed.get(),
          .modified = record.modified.get(),
          .changed = record.changed.get(),
          .quota_tree = record.quota_tree};
}

Status decode_directory(const Cursor& cursor, Inode& inode) {
  Bytes rest = cursor.value();
  const auto* record = consume<DirectoryRecord>(rest);
  if (record == nullptr || !decode_striping(record->striping, rest, inode.striping) ||
      !rest.empty())
    return cursor.bad_record();
  inode.entry_count = record->entry_count;
  return {};
}

Status decode_file(const Cursor& cursor, Inode& inode) {
  Bytes rest = cursor.value();
  const auto* record = consume<FileRecord>(rest);
  if (record == nullptr || !decode_striping(record->striping, rest, inode.striping))
    return cursor.bad_record();
  inode.form = record->form;
  const bool known = inode.form == FileForm::kExtents || inode.form == FileForm::kSpilledExtents;
  if (!known || !inode.striping.valid()) return cursor.bad_record();
  while (inode.extents.size() < record->extent_count) {
    const auto* extent = consume<ExtentRecord>(rest);
    if (extent == nullptr) return cursor.bad_record();
    inode.extents.push_back(mds::from_record(*extent));
  }
  inode.head = as_text(rest);
  if (inode.head.size() > kInlineBytes) return cursor.bad_record();
  return {};
}

}  // namespace

uint64_t parent_hash(InodeNumber directory) { return raw(directory) * kMultiplier; }

InodeNumber parent_of(const EntryPlace& place) { return InodeNumber{place.parent_hash * kInverse}; }

ExtentRecord to_record(const Extent& extent) {
  return {extent.range.begin, extent.range.length(), PackedLocation::of(extent.location),
          extent.unwritten ? ExtentRecord::kUnwritten : uint8_t{}};
}

Extent from_record(const ExtentRecord& record) {
  return {LayoutRange::of(record.start, record.length), record.location.get(),
          (record.flags & ExtentRecord::kUnwritten) != 0};
}

ByteVector encode_metadata(const Entry& entry, const Attributes* attributes) {
  ByteVector value;
  append(value, packed_bytes(
                    MetadataRecord{.inode = entry.number,
                                   .mode = attributes != nullptr ? attributes->mode : entry.kind,
                                   .has_attributes = static_cast<uint8_t>(attributes != nullptr)}));
  if (attributes != nullptr) append(value, packed_bytes(to_record(*attributes)));
  append(value, text_bytes(entry.name));
  return value;
}

ByteVector encode_body(const Inode& inode) {
  ByteVector value;
  if (inode.attributes.is_directory()) {
    append(value, packed_bytes(DirectoryRecord{to_record(inode.striping), inode.entry_count}));
    append_ags(value, inode.striping);
    return value;
  }
  append(value, packed_bytes(FileRecord{to_record(inode.striping), inode.form,
                                        static_cast<uint8_t>(inode.extents.size())}));
  append_ags(value, inode.striping);
  for (const Extent& extent : inode.extents) append(value, packed_bytes(to_record(extent)));
  append(value, text_bytes(inode.head));
  return value;
}

Result<Entry> decode_entry(const Cursor& cursor) {
  const auto& key = cursor.key<DirectoryKey>();
  Bytes rest = cursor.value();
  const auto* record = consume<MetadataRecord>(rest);
  if (key.type != RecordType::kMetadata || record == nullptr) return cursor.bad_record();
  const bool holds_inode = record->has_attributes != 0;
  if (holds_inode && consume<AttributesRecord>(rest) == nullptr) return cursor.bad_record();
  if (rest.size() > kLongestNameBytes) return cursor.bad_record();
  return Entry{key.place, std::string(as_text(rest)), record->inode,
               record->mode.get() & uint32_t{S_IFMT}, holds_inode};
}

Result<Inode> decode_inode(Cursor& cursor) {
  Inode inode{.home = TRY(decode_entry(cursor))};
  if (!inode.home.holds_inode) return cursor.bad_record();
  inode.attributes =
      from_record(view_as<MetadataRecord>(cursor.value()).mode,
                  view_as<AttributesRecord>(cursor.value().subspan(sizeof(MetadataRecord))));
  inode.charged = Charge::of(inode.attributes);
  TRY(cursor.next());
  const DirectoryKey body{inode.home.place, inode.body_type()};
  if (!cursor.valid() ||
      compare_keys(packed_bytes(cursor.key<DirectoryKey>()), packed_bytes(body)) != 0) {
    return fail(EIO, "inode {} is damaged: its second record is missing", raw(inode.number()));
  }
  TRY(inode.attributes.is_directory() ? decode_directory(cursor, inode)
                                      : decode_file(cursor, inode));
  return inode;
}

}  // namespace sanfs::mds
