// What an initiator can send to a storage target, and the other way.

#include "tests/fuzz/fuzz.h"
#include "tests/support/bare_initiator.h"

namespace sanfs::test {
namespace {

// An initiator that has logged in. The input is cut into messages, each led by its length.
void send_messages(Site& site, Bytes input) {
  const BareInitiator host(site, 1);
  ByteVector memory(16 * kBlockBytes);
  std::ranges::copy(piece_of(input, 0, memory.size()), memory.begin());
  const auto region = must(host.link->expose(memory, Rights::kBoth));
  while (const auto* length = consume<uint8_t>(input)) {
    const Bytes message = piece_of(input, 0, *length & 0x7f);
    input = input.subspan(message.size());
    // Half of them are the CDB of a command that is otherwise in order.
    srp::Command command{.formats = 0x11};
    std::ranges::copy(piece_of(message, 0, sizeof(command.cdb)), packed_room(command.cdb).begin());
    const size_t at = std::min<size_t>(message.size(), sizeof(command.cdb));
    const std::array buffers{BareInitiator::descriptor_of(*region, 2 + at, kBlockBytes),
                             BareInitiator::descriptor_of(*region, 0, memory.size())};
    std::ignore = *length < 0x80 ? host.link->send(message, {})
                                 : host.link->send(packed_bytes(command), packed_bytes(buffers));
    site.loop.sleep(2ms);
  }
  site.loop.sleep(100ms);
}

// The bytes of a stream, to the target: a link's frames, or requests for control.
void send_stream(Site& site, Bytes input) {
  const auto stream = must(site.network.dial(Target::kTcpAddress, site.network.new_fate()));
  std::ignore = stream->write(input);
  site.loop.sleep(300ms);
}

// The same from a target, to a session that has commands waiting.
void answer_initiator(Site& site, Bytes input) {
  const auto listener = site.network.listen(0, site.network.new_fate());
  auto link = link_over(site.loop, must(site.network.dial(0, site.network.new_fate())));
  const auto stream = must(listener->accept());
  ByteVector greeting(17);
  edit_as<Big<uint64_t>>(greeting) = (uint64_t{1} << 56) | (sizeof(srp::LoginAccepted) << 24);
  append(greeting, packed_bytes(srp::LoginAccepted{.credits = 4}));
  must(stream->write(greeting));
  const auto session = must(srp::Session::log_in(site.loop, std::move(link), {}));
  std::array<Block, 2> blocks{};
  TaskGroup users(site.loop);
  users.spawn([&] { std::ignore = session->execute({.in = blocks[0]}); });
  users.spawn([&] { std::ignore = session->execute({.out = blocks[1]}); });
  must(stream->write(input));
}

}  // namespace

void fuzz(Bytes input) {
  const auto* choice = consume<uint8_t>(input);
  if (choice == nullptr) return;
  std::ignore = target::Reservations::decode(as_text(input));
  std::ignore = srp::VolumeAddress::parse(as_text(input));
  std::ignore = srp::parse_guid(as_text(input));
  with_target(1, [&](Site& site, Target& /*target*/) {
    std::array{send_messages, send_messages, send_stream, answer_initiator}.at (*choice % 4)(site,
                                                                                             input);
  });
}

}  // namespace sanfs::test
