#include "tests/support/cluster.h"

namespace sanfs::test {
namespace {

class SharedFile : public testing::TestWithParam<uint64_t> {};

// The file is dealt out to the ranks in pieces of a size that suits nothing. They all run at once.
class Job {
 public:
  static constexpr uint64_t kRanks = 4;

  explicit Job(Cluster& cluster)
      : cluster_(cluster),
        piece_bytes_(1 + cluster.random.any_scale(21)),
        rows_(1 + (4 * kMiB / kRanks / piece_bytes_)) {}

  Status run_rank(Client& client, uint64_t rank) {
    SeededRandom& random = cluster_.random;
    const auto file = TRY(client.open("file"));
    for (int step = 0; step < 150; ++step) {
      const uint64_t skipped = random.below(piece_bytes_);
      const uint64_t offset = (((random.below(rows_) * kRanks) + rank) * piece_bytes_) + skipped;
      const uint64_t length = std::min(random.any_scale(18), piece_bytes_ - skipped);
      TRY(random.one_in(2) ? write_piece(*file, offset, random.text(length))
                           : check_piece(client, *file, offset, length));
      if (random.one_in(20)) cluster_.loop.sleep(1ms * random.any_scale(11));
    }
    return {};
  }

  [[nodiscard]] const std::string& contents() const { return contents_; }

 private:
  Status write_piece(client::OpenFile& file, uint64_t offset, const std::string& bytes) {
    contents_.resize(std::max(contents_.size(), offset + bytes.size()));
    contents_.replace(offset, bytes.size(), bytes);
    TRY(write(file, offset, bytes));
    written_size_ = std::max(written_size_, offset + bytes.size());
    return {};
  }

  // The size must cover each write that has returned, and none that has not begun.
  Status check_piece(Client& client, client::OpenFile& file, uint64_t offset, uint64_t length) {
    const uint64_t least = written_size_;
    const std::string found = TRY(read(file, offset, length));
    EXPECT_GE(offset + found.size(), std::min(offset + length, least));
    EXPECT_TRUE(found.empty() || found == contents_.substr(offset, found.size())) << offset;
    const uint64_t size = TRY(client->properties.attributes(file.inode())).size;
    EXPECT_THAT(size, testing::AllOf(testing::Ge(least), testing::Le(contents_.size())));
    return {};
  }

  Cluster& cluster_;
  uint64_t piece_bytes_;
  uint64_t rows_;
  std::string contents_;
  uint64_t written_size_ = 0;
};

TEST_P(SharedFile, UnalignedNeighboursKeepEachOthersBytes) {
  Cluster::Shape shape;
  shape.seed = GetParam();
  shape.has_pool = shape.seed % 2 == 0;
  Cluster::run(shape, [](Cluster& cluster) {
    const std::array clients{&cluster.add_client(), &cluster.add_client(), &cluster.add_client()};
    must(clients[0]->make("file"));
    Job job(cluster);
    must(for_each_at_once(
        cluster.loop, std::array<uint64_t, Job::kRanks>{0, 1, 2, 3},
        [&](uint64_t rank) { return job.run_rank(*clients.at(rank % clients.size()), rank); }));
    cluster.stop();
    EXPECT_TRUE(must(cluster.add_client().read_all("file")) == job.contents());
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, SharedFile, seeds(12), testing::PrintToStringParamName());

}  // namespace
}  // namespace sanfs::test
