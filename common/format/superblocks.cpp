#include "common/format/superblocks.h"

#include "common/format/ags.h"
#include "common/format/journal.h"

namespace sanfs {
namespace {

bool is_laid_out(const MasterSuperblock& master) {
  const BlockAddress bitmap(kDeviceHeaderBlocks);
  const BlockAddress journal = master.journal;
  const BlockAddress ag_list = journal + master.journal_blocks;
  const BlockAddress roots = ag_list + (1 + kMostAgs);
  return master.journal_blocks > kJournalAnchorCopies &&
         master.journal_blocks < master.total_blocks && master.bitmap.get() == bitmap &&
         journal > bitmap && journal < ag_list && master.total_blocks <= master.most_blocks() &&
         ag_list < roots && master.ag_list.get() == ag_list && master.tree_roots.get() == roots &&
         master.first_node.get() == roots + kTreeRootSlots &&
         master.first_node.get().value < master.total_blocks;
}

}  // namespace

uint64_t MasterSuperblock::most_blocks() const {
  return (journal.get() - bitmap.get()) * BitmapBlock::kBits;
}

Result<std::optional<Label>> read_label(BlockDevice& device) {
  if (device.block_count() < kDeviceHeaderBlocks) return std::nullopt;
  Status readable;
  for (const BlockAddress address : {kSuperblockAddress, kSuperblockCopyAddress}) {
    Block block;
    if (Status read = device.read(address, block); !read) {
      if (readable) readable = std::move(read);
      continue;
    }
    const BlockHeader& header = header_of(block);
    Label label{header.filesystem, header.location.ag, body_of<FormatVersion>(block)};
    const bool master = label.ag == kMetadataDevice;
    const Magic magic = master ? Magic::kMasterSuperblock : Magic::kMemberSuperblock;
    if (!verify_block(block, magic, label.filesystem, label.at(address))) continue;
    label.device = master ? read_mirror(device, label).value_or(MirrorBlock()).device
                          : body_of<MemberSuperblock>(block).device;
    return label;
  }
  TRY(readable);
  return std::nullopt;
}

Result<MasterSuperblock> read_master(BlockDevice& device, const Label& label,
                                     BlockAddress address) {
  auto master = read_body<MasterSuperblock>(device, label.filesystem, label.at(address));
  if (master && master->total_blocks > device.block_count()) {
    return fail(EIO, "{} has shrunk from {} blocks to {}", device.name(),
                master->total_blocks.get(), device.block_count());
  }
  if (master && !is_laid_out(*master)) {
    return damaged(label.at(address), "its regions do not fit together");
  }
  return master;
}

Result<MirrorBlock> read_mirror(BlockDevice& device, const Label& label) {
  auto mirror = read_body<MirrorBlock>(device, label.filesystem, label.at(kMirrorAddresses[0]));
  if (mirror) return mirror;
  return read_body<MirrorBlock>(device, label.filesystem, label.at(kMirrorAddresses[1]));
}

Status write_mirror(BlockDevice& device, const Label& label, const MirrorBlock& mirror) {
  for (const BlockAddress address : kMirrorAddresses)
    TRY(write_body(device, label.filesystem, label.at(address), mirror));
  return device.flush();
}

Result<OwnerBlock> read_owner(BlockDevice& device, const Label& label) {
  auto owner = read_body<OwnerBlock>(device, label.filesystem, label.at(kOwnerAddress));
  if (!owner) owner = read_body<OwnerBlock>(device, label.filesystem, label.at(kOwnerAddress));
  if (!owner) return fail(EIO, "{}: {}", device.name(), owner.error().text());
  return owner;
}

Status check_format(const Label& label, const BlockDevice& device, Access access) {
  const FormatVersion& format = label.format;
  if (format.version != kFormatVersion || format.block_bytes != kBlockBytes) {
    return fail(ENOTSUP, "{} has format version {}, and this release of sanfs reads version {}",
                device.name(), format.version.get(), kFormatVersion);
  }
  const uint64_t unknown = format.incompatible_features |
                           (access == Access::kWrite ? format.read_only_features.get() : 0);
  if (unknown != 0) {
    return fail(ENOTSUP, "{} uses features ({:#x}) that need a later release of sanfs",
                device.name(), unknown);
  }
  return {};
}

Status erase_label(BlockDevice& device) {
  const Block zeros{};
  TRY(device.write(kSuperblockAddress, zeros));
  TRY(device.write(kSuperblockCopyAddress, zeros));
  return device.flush();
}

}  // namespace sanfs
