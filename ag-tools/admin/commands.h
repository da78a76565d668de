// The subcommands of `sanfs`. Each gives a report, which is printed as JSON or as text.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "common/protocol/caller.h"

namespace sanfs::tools {

using Report = nlohmann::ordered_json;

Result<Report> ask_status(Caller& server);
void print_status(const Report& report);

Report describe_clients(const wire::GetStatus::Reply& status);
Result<Report> ask_clients(Caller& server);
void print_clients(const Report& report);

Result<Report> evict(Caller& server, uint64_t id, bool is_dead);
void print_eviction(const Report& report);

Result<Report> ask_df(Caller& server);
void print_df(const Report& report);

// Clients count only once they have been asked, so the first report is empty.
Result<Report> ask_activity(Caller& server, Duration since_last);
void print_activity(const Report& report);

Result<Report> ask_quotas(Caller& server);
void print_quotas(const Report& report);
// As typed. What is absent stays as it is.
struct QuotaOptions {
  std::optional<std::string> bytes;
  std::optional<std::string> files;
  bool removes = false;
};
Result<Report> set_quota(Caller& server, const std::string& kind, const std::string& name,
                         const QuotaOptions& options);
Result<Report> ask_du(Caller& server, const std::string& path);
void print_du(const Report& report);

Result<Report> ask_pool(Caller& server);
void print_pool(const Report& report);

Result<Report> ask_layout(Caller& server, const std::string& path);
void print_layout(const Report& report);

// As typed. What is absent stays as it is.
struct LayoutOptions {
  std::optional<std::string> stripe_count;
  std::optional<std::string> stripe_unit;
  std::optional<std::string> replicas;
  std::optional<std::string> ags;
};
Result<Report> set_layout(Caller& server, const std::string& path, const LayoutOptions& options);

Result<AgNumber> parse_ag(std::string_view text);
Report describe_ags(const wire::GetStatus::Reply& status);
Report describe_metadata(const wire::GetStatus::Reply& status);
Result<Report> ask_ags(Caller& server);
void print_ags(const Report& report);
Result<Report> ask_free_space(Caller& server, AgNumber ag);
void print_free_space(const Report& report);
// Those that have blocks only on that AG, or only on AGs that are offline.
Result<Report> ask_hurt_files(Caller& server, std::optional<AgNumber> ag);
void print_hurt_files(const Report& report);
Result<Report> cancel_drain(Caller& server, AgNumber ag);
Result<Report> remove_ag(Caller& server, AgNumber ag);
Result<Report> grow_metadata(Caller& server);

// For a report that has a sentence under "done".
void print_done(const Report& report);

inline std::string text_of(const Report& value) { return value.get<std::string>(); }
inline uint64_t number_of(const Report& value) { return value.get<uint64_t>(); }

}  // namespace sanfs::tools
