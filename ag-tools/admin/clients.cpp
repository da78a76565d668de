#include "ag-tools/admin/commands.h"
#include "common/base/text.h"

namespace sanfs::tools {
namespace {

using ClientStatus = wire::GetStatus::ClientStatus;

const char* state_of(const ClientStatus& client) {
  if (client.state() == ClientStatus::CONNECTED) return "connected";
  return client.state() == ClientStatus::AWAITED ? "awaited" : "evicted";
}

const char* fencing_of(const ClientStatus& client) {
  if (client.fencing() == ClientStatus::RESERVATION) return "reservation";
  if (client.fencing() == ClientStatus::COMMAND) return "command";
  return client.fencing() == ClientStatus::SAME_HOST ? "proof of exit" : "none";
}

std::string advice_for(const ClientStatus& client) {
  if (client.state() != ClientStatus::EVICTED) return "";
  std::string why = "Nothing can fence it";
  if (client.fencing() == ClientStatus::RESERVATION || client.fencing() == ClientStatus::COMMAND) {
    why = client.problem().empty() ? "It is being fenced" : "Fencing failed: " + client.problem();
  }
  if (client.fencing() == ClientStatus::SAME_HOST) {
    return fmt::format("{}. Wake process {} or kill it.", why, client.presence().process());
  }
  return fmt::format(
      "{}. Bring it back, mount again on its host, or once it is surely dead run: sanfs evict {} "
      "--force",
      why, client.presence().client());
}

void print_blocked(const Report& client) {
  fmt::print("  It may still write, and so blocks {} and {} of free space.\n",
             count_of(client["blocked_files"], "file"), format_size(client["reserved_bytes"]));
  for (const Report& path : client["blocked_paths"])
    fmt::print("    {}\n", printable(text_of(path)));
  fmt::print("  {}\n", printable(text_of(client["advice"])));
}

}  // namespace

Report describe_clients(const wire::GetStatus::Reply& status) {
  Report clients = Report::array();
  for (const ClientStatus& client : status.clients()) {
    clients.push_back({{"id", client.presence().client()},
                       {"host", client.presence().host()},
                       {"process", client.presence().process()},
                       {"connected", client.state() == ClientStatus::CONNECTED},
                       {"state", state_of(client)},
                       {"silent_ms", client.silent_ms()},
                       {"fencing", fencing_of(client)},
                       {"reserved_bytes", client.reserved_blocks() * kBlockBytes},
                       {"blocked_files", client.blocked_count()},
                       {"blocked_paths", client.blocked_paths()},
                       {"advice", advice_for(client)}});
  }
  return clients;
}

Result<Report> ask_clients(Caller& server) {
  return Report{{"clients", describe_clients(TRY(server.call(wire::GetStatus())))}};
}

void print_clients(const Report& report) {
  for (const Report& client : report["clients"]) {
    const uint64_t silent_seconds = number_of(client["silent_ms"]) / 1000;
    fmt::print("client {}: {}{}, process {} on {}, fencing: {}\n", number_of(client["id"]),
               text_of(client["state"]),
               silent_seconds < 2 ? "" : fmt::format(", silent for {} s", silent_seconds),
               number_of(client["process"]), printable(text_of(client["host"])),
               text_of(client["fencing"]));
    if (client["state"] == "evicted") print_blocked(client);
  }
}

Result<Report> evict(Caller& server, uint64_t id, bool is_dead) {
  wire::Evict request;
  request.set_client(id);
  request.set_is_dead(is_dead);
  TRY(server.call(request));
  return Report{{"id", id}, {"forced", is_dead}};
}

void print_eviction(const Report& report) {
  fmt::print("Client {} is evicted. {}\n", number_of(report["id"]),
             report["forced"] == true ? "All that it held is free."
                                      : "What it holds is freed once it has stopped or is fenced.");
}

}  // namespace sanfs::tools
