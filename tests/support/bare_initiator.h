#pragma once

#include "common/net/stream_link.h"
#include "tests/support/simulated_target.h"

namespace sanfs::test {

// An initiator without the cluster key, which sends whatever it is told to.
class BareInitiator {
 public:
  static constexpr size_t kImmediateOffset = 80;

  struct Reply {
    srp::Response response;
    srp::Refusal refusal{};  // Zero if all is well.
  };

  BareInitiator(Site& site, uint64_t guid, uint8_t flags = srp::kImmediateData)
      : fate(site.network.new_fate()),
        link(link_over(site.loop, must(site.network.dial(Target::kRdmaAddress, fate)))) {
    must(link->send(
        packed_bytes(srp::Login{
            .flags = flags, .initiator = {0, guid}, .immediate_offset = kImmediateOffset}),
        {}));
    is_admitted = view_as<srp::Opcode>(must(link->receive())) == srp::Opcode::kLoginAccepted;
  }

  [[nodiscard]] Reply receive() const {
    Bytes message = must(link->receive());
    Reply reply{*consume<srp::Response>(message)};
    uint32_t code = static_cast<uint32_t>(reply.response.status) << 24;
    if (const auto* sense = consume<srp::Sense>(message)) code |= (sense->key << 16) | sense->code;
    reply.refusal = srp::Refusal{code};
    return reply;
  }

  // The region must last until the reply.
  [[nodiscard]] std::unique_ptr<Region> send(srp::Command command, MutableBytes data,
                                             bool is_out) const {
    auto region = must(link->expose(data, Rights::kBoth));
    command.formats = is_out ? 0x10 : 0x01;
    must(link->send(packed_bytes(command), packed_bytes(descriptor_of(*region, 0, data.size()))));
    return region;
  }

  srp::Refusal run(const srp::Cdb& cdb, MutableBytes data = {}, bool is_out = false,
                   uint64_t lun = 0) const {  // NOLINT(*-nodiscard)
    const auto region = send({.lun = lun << 48, .cdb = cdb}, data, is_out);
    return receive().refusal;
  }

  static srp::DirectDescriptor descriptor_of(const Region& region, size_t at, size_t size) {
    return {region.remote().address + at, region.remote().key, size};
  }

  Network::FatePointer fate;
  std::unique_ptr<Link> link;
  bool is_admitted = false;
};

inline srp::Cdb block_cdb(srp::Operation operation, uint64_t first, uint32_t count) {
  srp::Cdb cdb{raw(operation)};
  srp::set_field(cdb, 2, first);
  srp::set_field(cdb, 10, count);
  return cdb;
}

inline Status set_grant(Target& target, const std::string& name, uint64_t guid,
                        bool is_granted = true) {
  wire::SetGrant request;
  request.set_name(name);
  request.set_guid(guid);
  request.set_is_granted(is_granted);
  TRY(target.ask(request));
  return {};
}

// A target with a disk of 32 MiB, and on it the volume "one" of 8 MiB, which GUIDs 1 and 2 may use.
inline void with_target(uint64_t seed, absl::FunctionRef<void(Site&, Target&)> test) {
  simulate([&](Loop& loop) {
    Site site(loop, seed);
    Target target(site);
    target.add_disk(32 * kMiB);
    must(Process(site).devices.create("srp://target/one", 8 * kMiB));
    for (const uint64_t guid : {1, 2}) must(set_grant(target, "one", guid));
    test(site, target);
  });
}

}  // namespace sanfs::test
