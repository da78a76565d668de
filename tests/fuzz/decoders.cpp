// The decoders that stand alone: what users type, and small structures from disks and the kernel.

#include "client/fuse/mount_options.h"
#include "common/base/text.h"
#include "common/format/extended.h"
#include "mds/store/node.h"
#include "mds/store/page_change.h"
#include "mds/tree/acl.h"
#include "tests/fuzz/fuzz.h"

namespace sanfs::test {

void fuzz(Bytes input) {
  const std::string text(as_text(input));
  std::ignore = parse_size(text);
  std::ignore = Address::parse_list(text);
  std::ignore = client::MountOptions::parse("host:/", text);
  std::ignore = client::MountOptions::parse(text, "");
  std::ignore = mds::check_changes(input);

  if (const auto extended = decode_extended(text)) {
    INVARIANT(must(decode_extended(encode_extended(*extended))) == *extended);
  }
  if (auto acl = mds::Acl::parse(text)) {
    acl->set_permissions(acl->permissions());
    must(mds::Acl::parse(acl->encode()));
  }

  mds::Page page;
  std::ranges::copy(input.first(std::min(input.size(), kBlockBodyBytes)),
                    &page.bytes[sizeof(BlockHeader)]);
  if (!mds::Node::validate(page)) return;
  for (const mds::Cell& cell : mds::Node(page.bytes).cells())
    std::ignore = mds::Node(page.bytes).search(cell.key);
}

}  // namespace sanfs::test
