// The subcommands of `sanfs`. Each asks the server for a report, which is printed as JSON or as
// text.
#pragma once

#include <nlohmann/json.hpp>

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

Result<Report> ask_layout(Caller& server, const std::string& path);
void print_layout(const Report& report);

inline std::string text_of(const Report& value) { return value.get<std::string>(); }
inline uint64_t number_of(const Report& value) { return value.get<uint64_t>(); }

}  // namespace sanfs::tools
