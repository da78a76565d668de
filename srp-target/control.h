#pragma once

#include "common/metrics/exporter.h"
#include "common/srp/control.h"
#include "srp-target/logins.h"

namespace sanfs::target {

// Serves the requests of programs that have the cluster key.
class Control {
 public:
  struct Options {
    std::string rdma_address;  // Empty if RDMA is off.
    uint64_t request_limit_blocks = UINT64_MAX;
  };

  Control(Pool& pool, Units& units, Logins& logins, Options options)
      : pool_(pool), units_(units), logins_(logins), options_(std::move(options)) {}

  // Fails if the frame is not a request.
  Status answer(Channel& channel, const Frame& frame);
  void sample_metrics(Samples& samples) const;

 private:
#define SANFS_DECLARE(Name, number) Result<wire::Name::Reply> serve(const wire::Name& request);
  SANFS_TARGET_REQUESTS(SANFS_DECLARE)
#undef SANFS_DECLARE

  template <class Request>
  Status answer_as(Channel& channel, const Frame& frame);
  Result<std::shared_ptr<Unit>> find(const std::string& name) const;
  Result<std::shared_ptr<Unit>> find_share(const std::string& name) const;
  [[nodiscard]] wire::Group group() const;
  static stored::Pool::Disk record_of(const wire::AddDisk& disk);
  [[nodiscard]] size_t count_initiators(const Unit& unit) const;

  Pool& pool_;
  Units& units_;
  Logins& logins_;
  Options options_;
  Mutex changing_;
};

}  // namespace sanfs::target
