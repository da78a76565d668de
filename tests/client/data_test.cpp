#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

size_t extent_count(Client& client, const std::string& path) {
  wire::Inspect request;
  request.set_inode(raw(must(client.find(path))->number));
  return must(client->path.server.call(request)).layout().extents_size();
}

TEST(FileData, AppendsOfThreeClientsAllLandWhole) {
  Cluster::run({}, [](Cluster& cluster) {
    must(cluster.add_client().make("log"));
    must(for_each_at_once(cluster.loop, std::string("abc"), [&](char letter) -> Status {
      const auto file = TRY(cluster.add_client().open("log"));
      for (int line = 0; line < 100; ++line)
        TRY(write(*file, std::nullopt, std::string(100, letter)));
      return {};
    }));
    const std::string log = must(cluster.add_client().read_all("log"));
    for (const char letter : {'a', 'b', 'c'}) EXPECT_EQ(std::ranges::count(log, letter), 100 * 100);
    for (size_t at = 0; at < log.size(); at += 100) EXPECT_EQ(log[at], log[at + 99]);
  });
}

TEST(FileData, AFileWrittenInOrderTakesFewExtentsAndNoSpareSpace) {
  Cluster::run({.member_bytes = 512 * kMiB}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(48 * kMiB, 'x'), true));
    EXPECT_EQ(extent_count(client, "file"), 3);
    EXPECT_TRUE(cluster.eventually([&] { return must(cluster.usage()).reserved_blocks() == 0; }));
    EXPECT_EQ(must(client.stat("file")).blocks, 48 * kMiB / kBlockBytes);
  });
}

TEST(FileData, ThousandsOfScatteredBlocksAreFetchedByRangeAndFreedInSteps) {
  Cluster::run({}, [](Cluster& cluster) {
    constexpr uint64_t kBlocks = 3000;
    constexpr uint64_t kStride = 3 * kGiB;
    Client& writer = cluster.add_client();
    const uint64_t free_blocks = must(cluster.usage()).free_blocks();
    must(writer.make("sparse"));
    for (uint64_t index = 0; index < kBlocks; ++index) {
      must(write(*must(writer.open("sparse")), index * kStride, fmt::format("{:4}", index)));
    }
    Client& reader = cluster.add_client();
    EXPECT_EQ(must(reader.stat("sparse")).blocks, kBlocks);
    for (uint64_t index = kBlocks - 1; index > 100; index -= 97) {
      EXPECT_EQ(must(read(*must(reader.open("sparse")), (index * kStride) - 1, 5)),
                fmt::format("{}{:4}", '\0', index));
    }
    must(reader->properties.resize(*must(reader.find("sparse")), kStride));
    EXPECT_EQ(must(writer.stat("sparse")).blocks, 1);
    must(reader.remove("sparse"));
    EXPECT_TRUE(
        cluster.eventually([&] { return must(cluster.usage()).free_blocks() == free_blocks; }));
  });
}

TEST(FileData, EveryBlockCanBeFilledThoughAnotherClientHoldsAReserve) {
  Cluster::run({.member_bytes = 16 * kMiB}, [](Cluster& cluster) {
    Client& hoarder = cluster.add_client();
    Client& filler = cluster.add_client();
    must(hoarder.store("small", std::string(kBlockBytes, 'x')));
    must(filler.make("large"));
    const auto file = must(filler.open("large"));
    uint64_t size = 0;
    for (const uint64_t length : {kMiB, kBlockBytes}) {
      while (write(*file, size, std::string(length, 'x'))) size += length;
    }
    EXPECT_EQ(code_of(write(*file, size, "x")), ENOSPC);
    must(file->sync());
    EXPECT_EQ(size / kBlockBytes, must(cluster.usage()).total_blocks() - 1);
    must(hoarder.remove("small"));
    must(write(*file, size, "x"));
  });
}

TEST(FileData, ARemovedFileLivesWhileAnotherClientHasItOpen) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& holder = cluster.add_client();
    Client& remover = cluster.add_client();
    const std::string bytes = cluster.random.text(kMiB);
    must(holder.store("file", bytes));
    auto file = must(holder.open("file"));
    must(remover.remove("file"));
    must(remover.store("other", std::string(8 * kMiB, 'x'), true));
    EXPECT_TRUE(must(read(*file, 0, kMiB)) == bytes);
    file.reset();
    EXPECT_TRUE(cluster.eventually([&] { return must(cluster.usage()).inodes() == 2; }));
  });
}

TEST(FileData, ALostWriteIsReportedOnceAndShowsNothingOfTheDisk) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(kBlockBytes, 'x')));
    const auto file = must(client.open("file"));
    cluster.disks.at("ag0-0").broken = true;
    EXPECT_EQ(code_of(file->sync()), EIO);
    cluster.disks.at("ag0-0").broken = false;
    must(file->sync());
    EXPECT_EQ(must(cluster.add_client().read_all("file")), std::string(kBlockBytes, '\0'));
  });
}

TEST(FileData, ALostWriteDoesNotUncoverWhatWasTruncated) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(kBlockBytes, 'x'), true));
    const auto file = must(client.open("file"));
    must(client->properties.resize(file->inode(), 1));
    must(write(*file, 3, "y"));
    cluster.disks.at("ag0-0").broken = true;
    EXPECT_EQ(code_of(file->sync()), EIO);
    cluster.disks.at("ag0-0").broken = false;
    EXPECT_EQ(must(cluster.add_client().read_all("file")), std::string("x\0\0\0", 4));
  });
}

TEST(FileData, AFileThatLostAWriteDoesNotReplaceAnother) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", "old", true));
    must(client.store("draft", std::string(kBlockBytes, 'x')));
    cluster.disks.at("ag0-0").broken = true;
    EXPECT_EQ(code_of(client.rename("draft", "file")), EIO);
    cluster.disks.at("ag0-0").broken = false;
    EXPECT_EQ(must(client.read_all("file")), "old");
  });
}

TEST(FileData, AllocatedSpaceCanBeWrittenWhenAllElseIsFull) {
  Cluster::run({.member_bytes = 16 * kMiB}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.make("file"));
    const auto file = must(client.open("file"));
    const auto allocate = [&](uint64_t bytes) {
      return code_of(file->reshape(ByteRange::of({}, bytes), {.allocates = true}));
    };
    EXPECT_EQ(allocate(kGiB), ENOSPC);
    EXPECT_EQ(must(client.stat("file")).blocks, 0);
    EXPECT_EQ(allocate(10 * kMiB), 0);
    EXPECT_EQ(code_of(cluster.add_client().store("filler", std::string(64 * kMiB, 'x'))), ENOSPC);
    const std::string bytes = cluster.random.text(9 * kMiB);
    must(client.store("file", bytes, true));
    EXPECT_TRUE(must(cluster.add_client().read_all("file")) == bytes);
    EXPECT_EQ(must(client.stat("file")).blocks, 10 * kMiB / kBlockBytes);
    must(client->properties.resize(file->inode(), bytes.size()));
    EXPECT_EQ(must(client.stat("file")).blocks, 9 * kMiB / kBlockBytes);
  });
}

TEST(FileData, ATinyFileNeedsNoAgUntilItGrows) {
  Cluster::run({.ags = 1}, [](Cluster& cluster) {
    Client& writer = cluster.add_client();
    const std::string bytes = cluster.random.text(kInlineBytes);
    must(writer.store("file", bytes, true));
    EXPECT_EQ(extent_count(writer, "file"), 0);
    EXPECT_EQ(must(writer.stat("file")).blocks, 1);

    Client& other = cluster.add_client();
    const auto file = must(other.open("file"));
    EXPECT_TRUE(must(other.read_all("file")) == bytes);
    must(write(*file, std::nullopt, "more"));
    must(file->sync());
    EXPECT_TRUE(must(writer.read_all("file")) == bytes + "more");
    EXPECT_EQ(extent_count(writer, "file"), 1);
    EXPECT_EQ(must(writer.stat("file")).blocks, 1);
  });
}

TEST(FileData, TinyFilesTakeBlocksWhenTheMetadataDeviceIsFull) {
  Cluster::run({.metadata_bytes = 16 * kMiB}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    const std::string bytes = cluster.random.text(kInlineBytes);
    must(client.make("file"));
    const auto file = must(client.open("file"));
    must(write(*file, 0, bytes));
    cluster.store().credits += kGiB;
    must(file->sync());
    cluster.store().credits -= kGiB;
    EXPECT_EQ(extent_count(client, "file"), 1);
    EXPECT_TRUE(must(cluster.add_client().read_all("file")) == bytes);
  });
}

TEST(FileData, AnFsyncOfAnOverwriteStillCoversEarlierChangesOfNames) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", std::string(kBlockBytes, 'x'), true));
    for (int round = 0; round < 50; ++round) {
      if (round % 5 == 4) must(client.make(std::to_string(round)));
      must(client.store("file", std::string(kBlockBytes, static_cast<char>(round)), true));
    }
    cluster.crash();
    cluster.bury();
    cluster.cut_power();
    Client& reader = cluster.add_client();
    EXPECT_EQ(must(reader.list("")).size(), 11);
    EXPECT_EQ(must(reader.read_all("file")), std::string(kBlockBytes, 49));
  });
}

TEST(FileData, ALateCommitDoesNotUndoATimeThatWasSet) {
  Cluster::run({}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    must(client.store("file", "bytes"));
    const Timestamp time{-5, 123};
    must(client->properties.change(*must(client.find("file")), {.modified = time}));
    EXPECT_EQ(must(cluster.add_client().stat("file")).modified, time);
  });
}

TEST(FileData, DirtyDataStaysWithinItsBudget) {
  Cluster::run({.member_bytes = 64 * kMiB}, [](Cluster& cluster) {
    Client& client = cluster.add_client();
    for (int index = 0; index < 150; ++index) {
      must(client.store(std::to_string(index), std::string(kMiB - 1, 'x')));
      EXPECT_LT(client->path.write_behind.used_bytes,
                client::DataPath::kWriteBehindBytes + (2 * kMiB));
    }
  });
}

}  // namespace
}  // namespace sanfs::test
