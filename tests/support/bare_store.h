#pragma once

#include "tests/support/cluster.h"

namespace sanfs::test {

// The store of a cluster without AGs, with no server to make sense of what a test puts in it.
class BareStore {
 public:
  explicit BareStore(Cluster& cluster) : cluster_(cluster) { must(open()); }

  mds::Store* operator->() { return store_.get(); }
  mds::Store& operator*() { return *store_; }

  void crash() {
    process_->fate->kill();
    store_.reset();
    device_.reset();
    cluster_.cut_power();
  }

  void crash_after_sync() {
    must(store_->sync());
    crash();
    must(open());
  }

  Status open() {
    constexpr size_t kCachePages = 128;
    process_ = std::make_unique<Process>(cluster_);
    device_ = TRY(process_->port.open("meta", Access::kWrite));
    const Label label = TRY(mds::read_metadata_label(*device_, Access::kWrite));
    store_ = TRY(mds::Store::open(cluster_.loop, *device_, label, Access::kWrite, kCachePages));
    store_->start_checkpoints(
        [](AgNumber /*ag*/, const Error& why) -> Status { return fail(why); });
    return {};
  }

 private:
  Cluster& cluster_;
  std::unique_ptr<Process> process_;
  std::unique_ptr<BlockDevice> device_;
  std::unique_ptr<mds::Store> store_;
};

}  // namespace sanfs::test
