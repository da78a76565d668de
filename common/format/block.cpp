#include "common/format/block.h"

#include "common/base/hash.h"

namespace sanfs {
namespace {

uint32_t checksum_of(Bytes block) {
  return crc32c(block.first(kBlockBytes).subspan(offsetof(BlockHeader, sequence)));
}

}  // namespace

std::string describe(Location location) {
  if (location.ag == kMetadataDevice) {
    return fmt::format("block {} of the metadata device", location.block.value);
  }
  return fmt::format("block {} of AG {}", location.block.value, raw(location.ag));
}

Failure damaged(Location location, std::string_view why) {
  return fail(EIO, "{} is damaged: {}", describe(location), why);
}

void start_block(MutableBytes block, Magic magic, const UniqueId& filesystem, Location location) {
  std::ranges::fill(block.first(kBlockBytes), std::byte{0});
  edit_as<BlockHeader>(block) = {
      .magic = magic, .filesystem = filesystem, .location = PackedLocation::of(location)};
}

void seal_block(MutableBytes block, Sequence sequence) {
  auto& header = edit_as<BlockHeader>(block);
  header.sequence = sequence;
  header.checksum = checksum_of(block);
}

bool is_sealed(Bytes block) { return header_of(block).checksum == checksum_of(block); }

Status verify_block(Bytes block, Magic magic, const UniqueId& filesystem, Location location) {
  const BlockHeader& header = header_of(block);
  if (header.magic != magic) return damaged(location, "its magic number is wrong");
  if (!is_sealed(block)) return damaged(location, "its checksum is wrong");
  if (header.filesystem != filesystem) return damaged(location, "it is another filesystem's");
  if (header.location.get() != location) {
    return damaged(location, "it holds " + describe(header.location.get()));
  }
  return {};
}

}  // namespace sanfs
