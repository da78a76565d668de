#pragma once

#include "ag-tools/admin/commands.h"
#include "ag-tools/move/group.h"
#include "common/io/world.h"
#include "common/srp/control.h"

namespace sanfs::tools {

// `sanfs volume`, which asks storage targets.
class VolumeTool {
 public:
  // As typed.
  struct Options {
    std::string size;
    std::string memory;
    std::string rate;
    bool is_spread = false;
    bool force = false;
  };
  using Words = std::span<const std::string>;

  VolumeTool(World& world, TargetGroup targets, Options options)
      : world_(world), targets_(std::move(targets)), options_(std::move(options)) {}

  // `words` follow "volume".
  Result<Report> run(Words words);
  static void print(const Report& report);

 private:
  Result<Report> list(const Address& target);
  // Labels a device of this host for the target, and has `offer` tell it.
  Status give_device(const Address& target, const std::string& path,
                     absl::FunctionRef<Status(const wire::AddDisk&)> offer);
  Result<Report> add_disk(const Address& target, const std::string& path);
  Result<Report> resize(const srp::VolumeAddress& address, bool is_new);
  Result<Report> set_grant(const srp::VolumeAddress& address, const std::string& guid,
                           bool is_granted);
  Result<Report> add_member(const Address& member, const Address& joiner);

  // In tiers.cpp.
  Result<Report> attach(const srp::VolumeAddress& address, const std::string& path);
  Status write_back(const srp::VolumeAddress& address);
  Result<Report> flush(const srp::VolumeAddress& address);
  Result<Report> detach(const srp::VolumeAddress& address);
  Result<Report> stats(const srp::VolumeAddress& address);
  static void print_stats(const Report& report);

  // On the member that is named if it has a share of it, and otherwise on one that has.
  Result<srp::VolumeAddress> find(const std::string& text);

  World& world_;
  TargetGroup targets_;
  Options options_;
};

}  // namespace sanfs::tools
