// What a server can send to a client.

#include "tests/fuzz/frames.h"

namespace sanfs::test {
namespace {

// Puts `forged` before the next bytes that are read.
class Forger final : public Stream {
 public:
  Forger(std::unique_ptr<Stream> real, ByteVector& forged)
      : real_(std::move(real)), forged_(forged) {}

  Result<size_t> read(MutableBytes into) override {
    if (forged_.empty()) return real_->read(into);
    const auto count = static_cast<ptrdiff_t>(std::min(into.size(), forged_.size()));
    std::copy_n(forged_.begin(), count, into.begin());
    forged_.erase(forged_.begin(), forged_.begin() + count);
    return count;
  }
  Status write(Bytes bytes) override { return real_->write(bytes); }
  void close() override { real_->close(); }
  [[nodiscard]] std::string peer() const override { return real_->peer(); }

 private:
  std::unique_ptr<Stream> real_;
  ByteVector& forged_;
};

}  // namespace

void fuzz(Bytes input) {
  run_on_sample([&](Cluster& cluster) {
    cluster.start_server();
    ByteVector forged;
    Client client(cluster, 0);
    must(client.connect({[&]() -> Result<std::unique_ptr<Stream>> {
      return std::make_unique<Forger>(TRY(cluster.network.dial(0, cluster.network.new_fate())),
                                      forged);
    }}));
    must(client.list("one"));
    forged = frames_of(input);
    use_sample(cluster, client);
    client.crash();
  });
}

}  // namespace sanfs::test
