#include "srp-target/srp_channel.h"

#include <algorithm>

namespace sanfs::target {

using srp::Response;

// One command and its data.
class SrpChannel::Exchange final : public Transfer {
 public:
  Exchange(SrpChannel& channel, const srp::Command& command)
      : task{channel.units_, channel.nexus_, command.lun, command.cdb, *this},
        tag(command.tag),
        channel_(channel) {}

  Buffer allocate(size_t size) override {
    channel_.budget_.freed.wait([&] { return !channel_.budget_.exhausted(); });
    Buffer buffer = channel_.buffers_.allocate(size);
    buffer.charge_to(channel_.budget_);
    return buffer;
  }

  Status fetch(MutableBytes into) override {
    wanted_out = into.size();
    return count(out.fetch(channel_.link_, into), into.size());
  }

  Status deliver(Bytes from) override {
    wanted_in = from.size();
    return count(in.deliver(channel_.link_, from), std::min(from.size(), in.size()));
  }

  void note_time(Duration taken) const {
    if (!task.unit) return;
    Latencies& transfers = wanted_out > 0 ? task.unit->writes : task.unit->reads;
    (wanted_in + wanted_out >= kSectorBytes ? transfers : task.unit->other_commands).note(taken);
  }

  Task task;
  uint64_t tag;
  DataBuffer out;
  DataBuffer in;
  size_t wanted_out = 0;
  size_t wanted_in = 0;
  bool is_withdrawn = false;  // By its own initiator, which then expects no answer.

 private:
  [[nodiscard]] Status count(Status moved, size_t bytes) const {
    if (moved && task.unit) task.unit->bytes_moved.at(channel_.link_.is_rdma() ? 1 : 0) += bytes;
    return moved;
  }

  SrpChannel& channel_;
};

Error SrpChannel::serve() {
  Status status;
  while (status) {
    const auto message = link_.receive();
    status = message ? take(*message) : fail(message.error());
  }
  link_.close();
  for (Exchange* exchange : exchanges_) exchange->task.is_aborted = true;
  fibers_.join();
  return status.error();
}

Status SrpChannel::take(Bytes message) {
  const auto opcode = message.empty() ? srp::Opcode::kLogin : view_as<srp::Opcode>(message);
  if (opcode == srp::Opcode::kLogout) return fail(ECONNRESET, "it logged out");
  if (credits_held_ == 0) return fail(EPROTO, "it sent a request without a credit");
  --credits_held_;
  if (opcode == srp::Opcode::kCommand && message.size() >= sizeof(srp::Command)) {
    take_command(view_as<srp::Command>(message), message);
  } else if (opcode == srp::Opcode::kManagement && message.size() >= sizeof(srp::Management)) {
    fibers_.spawn([this, request = view_as<srp::Management>(message)] {
      const Big<srp::ManagementResult> result = manage(request);
      respond({.tag = request.tag, .flags = Response::kHasResult, .result_bytes = sizeof(result)},
              packed_bytes(result));
    });
  } else {
    return fail(EPROTO, "it sent a malformed request");
  }
  return {};
}

Status SrpChannel::parse_buffers(Exchange& exchange, const srp::Command& command,
                                 Bytes message) const {
  if (command.extra_cdb_bytes != 0) return srp::refuse(Refusal::kBadOperation);
  Bytes rest = message.subspan(sizeof(command));
  exchange.out = TRY(DataBuffer::parse(srp::Format(command.formats >> 4), command.out_count, rest,
                                       message, immediate_offset_));
  exchange.in = TRY(DataBuffer::parse(srp::Format(command.formats & 0xf), command.in_count, rest,
                                      message, std::nullopt));
  return {};
}

void SrpChannel::take_command(const srp::Command& command, Bytes message) {
  auto exchange = std::make_unique<Exchange>(*this, command);
  Status parsed = parse_buffers(*exchange, command, message);
  const bool is_ordered = (command.attribute & 0x07) == srp::kOrderedTask;
  if (is_ordered) fibers_.join();
  const auto place = exchanges_.insert(exchanges_.end(), exchange.get());
  fibers_.spawn([this, place, exchange = std::move(exchange), parsed = std::move(parsed)] {
    const Instant began_at = loop_.now();
    finish(*exchange, parsed ? execute(exchange->task) : parsed);
    exchange->note_time(loop_.now() - began_at);
    exchanges_.erase(place);
    exchange_ended_.notify_all();
  });
  if (is_ordered) fibers_.join();
}

void SrpChannel::finish(const Exchange& exchange, const Status& status) {
  if (exchange.is_withdrawn) {
    ++credits_owed_;
    return;
  }
  Response response{.tag = exchange.tag};
  const auto residue = [&](size_t offered, size_t wanted, uint8_t overflow, uint8_t underflow) {
    if (offered != wanted) response.flags |= wanted > offered ? overflow : underflow;
    return static_cast<uint32_t>(std::max(offered, wanted) - std::min(offered, wanted));
  };
  response.out_residue = residue(exchange.out.size(), exchange.wanted_out, Response::kOutOverflow,
                                 Response::kOutUnderflow);
  response.in_residue = residue(exchange.in.size(), exchange.wanted_in, Response::kInOverflow,
                                Response::kInUnderflow);
  if (status) return respond(response, {});
  const Refusal why = srp::refusal_in(status.error()).value_or(Refusal::kTargetFailure);
  response.status = srp::status_of(why);
  if (response.status != srp::kCheckCondition) return respond(response, {});
  response.flags |= Response::kHasSense;
  response.sense_bytes = sizeof(srp::Sense);
  respond(response, packed_bytes(srp::Sense::of(why)));
}

// A link that has failed is noticed by `serve`.
void SrpChannel::respond(Response response, Bytes detail) {
  response.credits = 1 + std::exchange(credits_owed_, 0);
  if (link_.send(packed_bytes(response), detail)) credits_held_ += response.credits;
}

srp::ManagementResult SrpChannel::manage(const srp::Management& request) {
  using enum srp::Function;
  const srp::Function function = request.function;
  const bool is_of_all = function == kClearTaskSet || function == kResetUnit;
  if (!is_of_all && function != kAbortTask && function != kAbortTaskSet)
    return srp::ManagementResult::kUnsupported;
  const auto unit = units_.find(nexus_, request.lun);
  if (!unit) return srp::ManagementResult::kFailed;
  for (Exchange* exchange : exchanges_) {
    if (exchange->task.lun != request.lun ||
        (function == kAbortTask && exchange->tag != request.task))
      continue;
    exchange->is_withdrawn = exchange->task.is_aborted = true;
  }
  if (function != kAbortTask)
    unit->abort([&](const Task& task) { return is_of_all || &task.nexus == &nexus_; });
  if (function == kResetUnit) units_.tell_all(*unit, Refusal::kUnitWasReset);
  exchange_ended_.wait([&] { return std::ranges::none_of(exchanges_, &Exchange::is_withdrawn); });
  return srp::ManagementResult::kComplete;
}

}  // namespace sanfs::target
