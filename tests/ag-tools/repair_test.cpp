#include "ag-tools/repair/repair.h"

#include "common/format/journal.h"
#include "mds/store/node.h"
#include "mds/tree/directory_tree.h"
#include "tests/support/sample_tree.h"

namespace sanfs::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;

Block read_block(Cluster& cluster, const std::string& disk, uint64_t address) {
  Block block;
  cluster.disks.at(disk).read(address, block);
  return block;
}

void spoil(Cluster& cluster, const std::string& disk, uint64_t address) {
  cluster.disks.at(disk).write(address, text_bytes(cluster.random.text(kBlockBytes)));
}

// Every directory's files, wherever they are now. None may have wrong contents but those named.
size_t count_whole(Client& client, const std::string& path, const std::set<std::string>& sound) {
  size_t count = 0;
  for (const auto& [name, number] : must(client.list(path))) {
    const std::string inner = fmt::format("{}/{}", path, name);
    const Attributes attributes = must(client.stat(inner));
    if (attributes.is_directory()) count += count_whole(client, inner, sound);
    if (attributes.is_file()) count += sound.count(must(client.read_all(inner)));
  }
  return count;
}

// Returns what the repair said, and how many files are not whole.
std::pair<std::vector<std::string>, size_t> repair_and_count(Cluster& cluster,
                                                             const Contents& contents) {
  const std::vector<std::string> said = cluster.repair();
  EXPECT_THAT(cluster.check().problems, IsEmpty());
  std::set<std::string> sound;
  for (const auto& [path, bytes] : contents) sound.insert(bytes);
  const size_t whole = count_whole(cluster.add_client(), "", sound);
  cluster.stop();
  return {said, contents.size() - whole};
}

// A damaged block may keep the server from starting, or fail a call, but never gives wrong data.
void use_damaged(Cluster& cluster, const Contents& contents) {
  const bool opens = cluster.open().has_value();
  cluster.bury();
  if (!opens) return;
  cluster.start_server();
  Client client(cluster, 0);
  if (client.connect(cluster)) {
    for (const auto& [path, bytes] : contents) {
      const auto found = client.read_all(path);
      EXPECT_TRUE(found ? *found == bytes : found.error().code == EIO) << message_of(found);
    }
  }
  client.crash();
  cluster.bury();
}

// Of the blocks with a header, one of each kind, and for tree nodes of each tree and level.
std::vector<std::pair<std::string, uint64_t>> one_of_each_kind(Cluster& cluster) {
  std::map<std::tuple<std::string, Magic, uint64_t, uint16_t>, uint64_t> kinds;
  for (const auto& [name, disk] : cluster.disks) {
    for (const uint64_t address : disk.written_blocks()) {
      const Block block = read_block(cluster, name, address);
      const BlockHeader& header = header_of(block);
      if (!verify_block(block, header.magic, header.filesystem, header.location.get()) ||
          header.magic == Magic::kJournal) {
        continue;
      }
      const NodeHeader node = header.magic == Magic::kTreeNode ? body_of<NodeHeader>(block)
                                                               : NodeHeader{BlockAddress(address)};
      kinds.try_emplace({name, header.magic, node.root.get().value, node.level}, address);
    }
  }
  std::vector<std::pair<std::string, uint64_t>> blocks;
  blocks.reserve(kinds.size());
  for (const auto& [kind, address] : kinds) blocks.emplace_back(std::get<0>(kind), address);
  return blocks;
}

TEST(Repair, NoiseInAnyKindOfBlockIsNamedAndCostsOnlyWhatItHeld) {
  Cluster::run({.ags = 2}, [](Cluster& cluster) {
    const Contents contents = store_sample_tree(cluster, 40);
    const Disks sound = cluster.disks;
    const auto targets = one_of_each_kind(cluster);
    EXPECT_GE(targets.size(), 35);
    for (const auto& [disk, address] : targets) {
      SCOPED_TRACE(fmt::format("block {} of {}", address, disk));
      cluster.disks = sound;
      const Block before = read_block(cluster, disk, address);
      const bool is_leaf = disk == "meta" && header_of(before).magic == Magic::kTreeNode &&
                           mds::Node(before).is_leaf();
      spoil(cluster, disk, address);
      EXPECT_THAT(cluster.check().problems, Contains(HasSubstr(fmt::format("block {} ", address))));
      use_damaged(cluster, contents);
      const auto [said, missing] = repair_and_count(cluster, contents);
      EXPECT_LE(missing, is_leaf ? (mds::Node(before).count() / 2) + 2 : 0);
      EXPECT_LE(missing,
                std::ranges::count_if(said, [](auto& line) { return line.starts_with("LOST"); }));
    }
  });
}

TEST(Repair, ADirectoryWhoseRecordsAreLostKeepsItsEntriesInLostAndFound) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    const InodeNumber folder = must(client.make("folder", S_IFDIR | 0755))->number;
    must(client.store("folder/file", "bytes"));
    cluster.stop();
    must(transact(must(cluster.open())->store(), [&](mds::Transaction& transaction) {
      const EntryPlace place = must(mds::DirectoryTree(transaction).load(folder)).home.place;
      return mds::metadata_tree<DirectoryKey>(transaction, MetadataTree::kDirectory)
          .erase({place, RecordType::kDirectory});
    }));
    cluster.stop();
    const std::string home = fmt::format("/lost+found/#{}", raw(folder));
    EXPECT_THAT(cluster.repair(),
                Contains(HasSubstr("directory /folder; its entries are in " + home)));
    EXPECT_EQ(must(cluster.add_client().read_all(home + "/file")), "bytes");
  });
}

TEST(Repair, AJournalThatIsDamagedInTheMiddleIsCutThere) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("kept", "bytes", true));
    const uint64_t next = cluster.store().geometry().journal.get().value + kJournalAnchorCopies +
                          cluster.store().journal().durable().position;
    for (const char* path : {"lost", "also lost"}) must(client.store(path, "bytes", true));
    cluster.crash();
    cluster.bury();
    spoil(cluster, "meta", next);
    EXPECT_THAT(cluster.repair(), Contains(HasSubstr("LOST: the last changes")));
    EXPECT_THAT(must(cluster.add_client().list("")), testing::ElementsAre(testing::Key("kept")));
  });
}

TEST(Repair, CanBeCutShortAtAnyFlushAndRunAgain) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    const Contents contents = store_sample_tree(cluster, 40);
    const BlockAddress root = must(cluster.open())->store().geometry().tree_roots;
    cluster.stop();
    spoil(cluster, "meta", root.value);
    spoil(cluster, "meta", kSuperblockAddress.value);
    const Disks spoiled = cluster.disks;
    bool finished = false;
    for (int fatal = 0; !finished; ++fatal) {
      cluster.disks = spoiled;
      Process fsck(cluster);
      cluster.disks.at("meta").before_flush = [&, left = fatal]() mutable {
        if (left-- == 0) fsck.fate->kill();
      };
      finished = tools::repair_filesystem(fsck.world, "meta", {.say = [](const std::string&) {}})
                     .has_value();
      cluster.disks.at("meta").before_flush = nullptr;
      cluster.cut_power();
      EXPECT_EQ(repair_and_count(cluster, contents).second, 0) << fatal;
    }
  });
}

TEST(Repair, KeepsTheFilesOfAnAgThatIsNeitherListedNorInSight) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    const Contents contents = store_sample_tree(cluster, 5);
    const BlockAddress list = must(cluster.open())->store().geometry().ag_list;
    cluster.stop();
    for (const uint64_t block : {0, 1}) spoil(cluster, "meta", list.value + block);
    auto away = cluster.disks.extract("ag0-0");
    Process fsck(cluster);
    EXPECT_EQ(
        code_of(tools::repair_filesystem(fsck.world, "meta", {.say = [](const std::string&) {}})),
        ENODEV);
    cluster.disks.insert(std::move(away));
    EXPECT_EQ(repair_and_count(cluster, contents).second, 0);
  });
}

}  // namespace
}  // namespace sanfs::test
