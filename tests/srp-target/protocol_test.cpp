// The target's SRP and SCSI, as a foreign initiator meets them.

#include "tests/support/bare_initiator.h"

namespace sanfs::test {
namespace {

using enum srp::Operation;
using enum srp::ReserveAction;
using enum srp::ReservationType;
using srp::Refusal;

constexpr Refusal kGood{};

ByteVector filled(char letter, size_t blocks = 1) {
  return ByteVector(blocks * kBlockBytes, std::byte(letter));
}

Refusal write(const BareInitiator& from, char letter, uint64_t block = 0) {
  ByteVector data = filled(letter);
  return from.run(block_cdb(kWrite16, block, 1), data, true);
}

char read(const BareInitiator& from, uint64_t block = 0) {
  ByteVector data = filled('?');
  EXPECT_EQ(from.run(block_cdb(kRead16, block, 1), data), kGood);
  return static_cast<char>(data.back());
}

Refusal reserve(const BareInitiator& from, srp::ReserveAction action, uint64_t key,
                uint64_t other_key, srp::ReservationType type = kWriteExclusiveByAll) {
  srp::ReserveParameters parameters{key, other_key};
  return from.run({raw(kReserveOut), raw(action), raw(type), 0, 0, 0, 0, 0, sizeof(parameters)},
                  packed_room(parameters), true);
}

TEST(Target, AnInitiatorSeesOnlyWhatItIsGranted) {
  with_target(1, [](Site& site, Target& target) {
    EXPECT_FALSE(BareInitiator(site, 3).is_admitted);
    must(Process(site).devices.create("srp://target/two", kMiB));
    must(set_grant(target, "two", 3));
    const BareInitiator third(site, 3);
    std::array<Big<uint64_t>, 4> luns{};
    EXPECT_EQ(
        third.run({raw(kReportLuns), 0, 0, 0, 0, 0, 0, 0, 0, sizeof(luns)}, packed_room(luns)),
        kGood);
    EXPECT_THAT(luns, testing::ElementsAre(uint64_t{8} << 32, uint64_t{1} << 48, 0, 0));
    EXPECT_EQ(write(third, 'x'), Refusal::kNoSuchUnit);
    EXPECT_EQ(third.run({raw(kTestUnitReady)}, {}, false, 1), kGood);
  });
}

class Shutout : public testing::TestWithParam<uint64_t> {};

// The victim's writes are at every stage when it is shut out: at the disk, waiting for their data
// from a frozen initiator, or not yet arrived.
TEST_P(Shutout, NoWriteLandsOnceARevocationOrAPreemptionHasReturned) {
  with_target(GetParam(), [](Site& site, Target& target) {
    constexpr uint64_t kWrites = 16;
    const BareInitiator victim(site, 1);
    const BareInitiator other(site, 2);
    EXPECT_EQ(reserve(victim, kRegister, 0, 11), kGood);
    EXPECT_EQ(reserve(other, kRegister, 0, 22), kGood);
    EXPECT_EQ(reserve(other, kReserve, 22, 0), kGood);
    EXPECT_EQ(write(victim, 'a'), kGood);
    ByteVector data = filled('v');
    std::vector<std::unique_ptr<Region>> regions;
    for (uint64_t block = 0; block < kWrites; ++block) {
      regions.push_back(
          victim.send({.tag = block, .cdb = block_cdb(kWrite16, block, 1)}, data, true));
      site.loop.sleep(1us * site.random.any_scale(11));
    }
    victim.fate->freeze(true);
    if (GetParam() % 3 == 0) {
      must(set_grant(target, "one", 1, false));
    } else {
      EXPECT_EQ(reserve(other, GetParam() % 3 == 1 ? kPreempt : kPreemptAndAbort, 22, 11), kGood);
    }
    const uint64_t writes = site.disks.at("pool0").writes_past_header;
    victim.fate->freeze(false);
    for (uint64_t block = 0; block < kWrites; ++block) {
      const auto reply = victim.receive();
      EXPECT_EQ(read(other, reply.response.tag) == 'v', reply.refusal == kGood);
    }
    EXPECT_NE(write(victim, 'v'), kGood);
    EXPECT_NE(write(victim, 'v'), kGood);
    EXPECT_EQ(site.disks.at("pool0").writes_past_header, writes);
  });
}

TEST_P(Shutout, ANewLoginIsAnsweredOnlyWhenTheOldWritesHaveEnded) {
  with_target(GetParam(), [](Site& site, Target& /*target*/) {
    const BareInitiator old(site, 1);
    ByteVector data = filled('o');
    const auto region = old.send({.cdb = block_cdb(kWrite16, 0, 1)}, data, true);
    site.loop.sleep(1us * site.random.any_scale(12));
    const BareInitiator fresh(site, 1);
    const uint64_t writes = site.disks.at("pool0").writes_past_header;
    site.loop.sleep(1s);
    EXPECT_EQ(site.disks.at("pool0").writes_past_header, writes);
    EXPECT_FALSE(old.link->receive());
  });
}

INSTANTIATE_TEST_SUITE_P(Seeded, Shutout, seeds(9), testing::PrintToStringParamName());

TEST(Target, ChannelsOfOneInitiatorShareARegistrationThatOutlastsARestart) {
  with_target(1, [](Site& site, Target& target) {
    {
      const BareInitiator first(site, 1);
      const BareInitiator second(site, 1, srp::kMultichannel);
      EXPECT_EQ(reserve(first, kRegister, 0, 11), kGood);
      EXPECT_EQ(reserve(second, kReserve, 11, 0, kExclusive), kGood);
      EXPECT_EQ(write(first, 'a'), kGood);
    }
    target.cut_power();
    target.start();
    const BareInitiator holder(site, 1);
    const BareInitiator other(site, 2);
    EXPECT_EQ(write(holder, 'b'), kGood);
    EXPECT_EQ(write(other, 'c'), Refusal::kConflict);
    EXPECT_EQ(reserve(other, kRegister, 0, 22), kGood);
    EXPECT_EQ(other.run(block_cdb(kRead16, 0, 0)), Refusal::kConflict);
    EXPECT_EQ(reserve(other, kPreempt, 22, 33), Refusal::kConflict);
    EXPECT_EQ(reserve(other, kPreempt, 22, 11, kWriteExclusive), kGood);
    EXPECT_EQ(write(holder, 'd'), Refusal::kRegistrationPreempted);
    EXPECT_EQ(write(holder, 'd'), Refusal::kConflict);
    EXPECT_EQ(read(holder), 'b');
  });
}

TEST(Target, EachTypeOfReservationAdmitsWhomTheStandardSays) {
  // Whether a registrant and a stranger may read and write, and whether it outlasts its taker's
  // key.
  const std::map<srp::ReservationType, std::string> expected{
      {kWriteExclusive, "r-r- "},
      {kExclusive, "---- "},
      {kWriteExclusiveToRegistrants, "rwr- "},
      {kExclusiveToRegistrants, "rw-- "},
      {kWriteExclusiveByAll, "rwr-+"},
      {kExclusiveByAll, "rw--+"}};
  const target::NexusId holder{{0, 1}};
  const target::NexusId registrant{{0, 2}};
  for (const auto& [type, rights] : expected) {
    target::Reservations reservations;
    must(reservations.apply(holder, {kRegister, {}, 0, 11}));
    must(reservations.apply(registrant, {kRegister, {}, 0, 22}));
    must(reservations.apply(holder, {kReserve, type, 11}));
    EXPECT_TRUE(reservations.allows(holder, true));
    std::string seen;
    for (const target::NexusId& nexus : {registrant, target::NexusId()}) {
      seen += {reservations.allows(nexus, false) ? 'r' : '-',
               reservations.allows(nexus, true) ? 'w' : '-'};
    }
    must(reservations.apply(holder, {kRegister, {}, 11, 0}));
    EXPECT_EQ(seen + (reservations.type() == type ? '+' : ' '), rights);
  }
}

TEST(Target, DataComesByAnIndirectTableWhetherOrNotTheCommandBringsItAll) {
  with_target(1, [](Site& site, Target& /*target*/) {
    const BareInitiator host(site, 1);
    ByteVector data = filled('a');
    append(data, filled('b'));
    const auto region = must(host.link->expose(data, Rights::kRead));
    std::array table{BareInitiator::descriptor_of(*region, kBlockBytes, kBlockBytes),
                     BareInitiator::descriptor_of(*region, 0, kBlockBytes)};
    const auto table_region = must(host.link->expose(packed_room(table), Rights::kRead));
    for (const uint8_t count : {0, 1, 2}) {
      ByteVector descriptor;
      append(descriptor,
             packed_bytes(srp::IndirectDescriptor{
                 BareInitiator::descriptor_of(*table_region, 0, sizeof(table)), data.size()}));
      append(descriptor, std::as_bytes(std::span(table).first(count)));
      must(host.link->send(
          packed_bytes(srp::Command{
              .formats = 0x20, .out_count = count, .cdb = block_cdb(kWrite16, 2UL * count, 2)}),
          descriptor));
      EXPECT_EQ(host.receive().refusal, kGood);
      EXPECT_EQ(read(host, 2UL * count), 'b');
      EXPECT_EQ(read(host, (2UL * count) + 1), 'a');
    }
  });
}

TEST(Target, MalformedDescriptorsAndRangesAreRefusedAndWriteNothing) {
  with_target(1, [](Site& site, Target& /*target*/) {
    const BareInitiator host(site, 1);
    const uint64_t writes = site.disks.at("pool0").writes_past_header;
    const auto refusal_of = [&](uint8_t formats, uint8_t count, Bytes descriptor) {
      must(host.link->send(
          packed_bytes(srp::Command{
              .formats = formats, .out_count = count, .cdb = block_cdb(kWrite16, 0, 1)}),
          descriptor));
      return host.receive().refusal;
    };
    using srp::DirectDescriptor;
    using srp::IndirectDescriptor;
    for (const Refusal refusal :
         {refusal_of(0x00, 0, {}), refusal_of(0x10, 0, {}), refusal_of(0x70, 0, {}),
          refusal_of(0x10, 0, packed_bytes(DirectDescriptor{0, 0, 512})),
          refusal_of(0x10, 0, packed_bytes(DirectDescriptor{UINT64_MAX - 9, 0, kBlockBytes})),
          refusal_of(0x20, 2, packed_bytes(IndirectDescriptor{{0, 0, 32}, kBlockBytes})),
          refusal_of(0x20, 0, packed_bytes(IndirectDescriptor{{0, 0, 0}, kBlockBytes})),
          refusal_of(0x20, 0, packed_bytes(IndirectDescriptor{{0, 0, 1U << 30}, kBlockBytes})),
          refusal_of(0x30, 0, packed_bytes(srp::ImmediateDescriptor{kBlockBytes}))}) {
      EXPECT_EQ(refusal, Refusal::kBadDescriptor);
    }
    EXPECT_EQ(write(host, 'x', 2048), Refusal::kOutOfRange);
    EXPECT_EQ(write(host, 'x', UINT64_MAX), Refusal::kOutOfRange);
    EXPECT_EQ(host.run(block_cdb(kWrite16, 0, 257)), Refusal::kBadField);
    EXPECT_EQ(host.run({0xff}), Refusal::kBadOperation);

    // Memory that it has not exposed costs it the link, and so does a message that is cut short.
    must(host.link->send(
        packed_bytes(srp::Command{.formats = 0x10, .cdb = block_cdb(kWrite16, 0, 1)}),
        packed_bytes(DirectDescriptor{0, 99, kBlockBytes})));
    EXPECT_FALSE(host.link->receive());
    const BareInitiator other(site, 2);
    must(other.link->send(packed_bytes(srp::Command()).first(47), {}));
    EXPECT_FALSE(other.link->receive());
    EXPECT_EQ(site.disks.at("pool0").writes_past_header, writes);
  });
}

TEST(Target, AnInitiatorThatSendsWithoutCreditIsDropped) {
  with_target(1, [](Site& site, Target& target) {
    const BareInitiator host(site, 1);
    EXPECT_EQ(write(host, 'a'), kGood);
    target.fate().hang_disks();
    for (int command = 0; command <= 64; ++command)
      must(host.link->send(packed_bytes(srp::Command{.cdb = {raw(kSynchronizeCache10)}}), {}));
    EXPECT_FALSE(host.link->receive());
  });
}

TEST(Target, AnAbortedTaskIsNotAnsweredAndItsCreditComesBack) {
  with_target(1, [](Site& site, Target& /*target*/) {
    const BareInitiator host(site, 1);
    const BareInitiator other(site, 2);
    ByteVector data = filled('x');
    const auto region = host.send({.tag = 5, .cdb = block_cdb(kWrite16, 0, 1)}, data, true);
    must(host.link->send(
        packed_bytes(srp::Management{.tag = 6, .function = srp::Function::kAbortTask, .task = 5}),
        {}));
    const srp::Response response = host.receive().response;
    EXPECT_EQ(response.tag, 6);
    EXPECT_EQ(response.credits, 2);
    EXPECT_EQ(read(host), 0);
    must(host.link->send(packed_bytes(srp::Management{.function = srp::Function::kResetUnit}), {}));
    EXPECT_EQ(host.receive().response.flags, srp::Response::kHasResult);
    EXPECT_EQ(write(other, 'y'), Refusal::kUnitWasReset);
    EXPECT_EQ(write(other, 'y'), kGood);
  });
}

}  // namespace
}  // namespace sanfs::test
