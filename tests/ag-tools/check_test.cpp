// Each test does one kind of harm to a sound filesystem, and expects the check to name it and
// the repair to mend it.
#include "mds/space/free_space.h"
#include "mds/tree/directory_tree.h"
#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

using mds::DirectoryTree;
using mds::Inode;
using mds::Transaction;

constexpr AgNumber kAg{0};

void populate(Cluster& cluster) {
  Client& client = cluster.add_client();
  for (const char* path : {"outer", "outer/inner"}) must(client.make(path, S_IFDIR | 0755));
  for (const char* path : {"one", "two"}) must(client.store(path, std::string(kBlockBytes, 1)));
  cluster.stop();
  EXPECT_THAT(cluster.check().problems, testing::IsEmpty());
  cluster.damaged_on_purpose = true;
}

void expect_problem(const std::string& expected, absl::FunctionRef<void(Transaction&)> harm) {
  Cluster::run({.ags = 1}, [&](Cluster& cluster) {
    populate(cluster);
    must(transact(must(cluster.open())->store(), [&](Transaction& transaction) -> Status {
      harm(transaction);
      return {};
    }));
    cluster.stop();
    EXPECT_THAT(cluster.check().problems, testing::Contains(testing::HasSubstr(expected)));
    cluster.repair();
    cluster.damaged_on_purpose = false;
  });
}

Inode load(Transaction& transaction, const std::string& name, InodeNumber directory = kRootInode) {
  DirectoryTree tree(transaction);
  return must(tree.load(must(tree.find(directory, name)).value()));  // NOLINT(bugprone-*)
}

TEST(Check, FindsAFlippedBitInAnyKindOfBlock) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    populate(cluster);
    const MasterSuperblock master = must(cluster.open())->store().geometry();
    cluster.stop();
    const std::vector<std::pair<std::string, BlockAddress>> targets{
        {"meta", kSuperblockAddress},  {"meta", kSuperblockCopyAddress},
        {"meta", master.ag_list},      {"meta", master.tree_roots},
        {"ag0-0", kSuperblockAddress}, {"ag0-0", kFreeListAddress},
        {"ag0-0", kByStartRootAddress}};
    for (const auto& [disk, address] : targets) {
      Block sound;
      cluster.disks.at(disk).read(address.value, sound);
      Block harmed = sound;
      harmed[3000] ^= std::byte{4};
      cluster.disks.at(disk).write(address.value, harmed);
      EXPECT_THAT(cluster.check().problems, testing::Contains(testing::HasSubstr("checksum")))
          << disk << " " << address.value;
      cluster.disks.at(disk).write(address.value, sound);
    }
  });
}

TEST(Check, FindsKeysOutOfOrder) {
  expect_problem("out of order", [](Transaction& transaction) {
    const auto root = must(
        transaction.fetch({kMetadataDevice, transaction.geometry().tree_roots}, Magic::kTreeNode));
    auto& offsets = edit_as<std::array<Big<uint16_t>, 2>>(
        transaction.edit(root).subspan(mds::Node::kOffsetsStart));
    std::swap(offsets[0], offsets[1]);
  });
}

TEST(Check, FindsFreeSpaceTreesThatDiffer) {
  expect_problem("trees of AG 0 differ", [](Transaction& transaction) {
    must(mds::FreeSpace(transaction, kAg).by_length().put({1, BlockAddress(512)}));
  });
}

TEST(Check, FindsALostBlock) {
  expect_problem("nothing owns 3 blocks", [](Transaction& transaction) {
    must(mds::FreeSpace(transaction, kAg).take_longest(3));
  });
}

TEST(Check, FindsALostMetadataBlock) {
  expect_problem("the bitmap",
                 [](auto& transaction) { must(mds::take_metadata_block(transaction)); });
}

TEST(Check, FindsABlockWithTwoOwners) {
  expect_problem("which something else owns", [](Transaction& transaction) {
    Inode two = load(transaction, "two");
    two.extents = load(transaction, "one").extents;
    must(DirectoryTree(transaction).save(two));
  });
}

TEST(Check, FindsAWrongLinkCount) {
  expect_problem("has 1 links, but counts 2", [](Transaction& transaction) {
    Inode one = load(transaction, "one");
    ++one.attributes.link_count;
    must(DirectoryTree(transaction).save(one));
  });
}

TEST(Check, FindsALedgerThatIsWrong) {
  expect_problem("the ledger is wrong about group 0", [](Transaction& transaction) {
    must(mds::Ledger(transaction).put({AccountKind::kGroup, 0}, {1, 1}));
  });
}

TEST(Check, FindsDirectoriesInALoop) {
  expect_problem("cannot be reached", [](Transaction& transaction) {
    DirectoryTree tree(transaction);
    Inode root = must(tree.load(kRootInode));
    Inode outer = load(transaction, "outer");
    Inode inner = load(transaction, "inner", outer.number());
    must(tree.move(outer, root, mds::Entry(outer.home), inner, "outer"));
    for (Inode* changed : {&root, &inner}) must(tree.save(*changed));
  });
}

}  // namespace
}  // namespace sanfs::test
