#include <absl/strings/numbers.h>
#include <grp.h>
#include <pwd.h>

#include "ag-tools/admin/commands.h"
#include "ag-tools/admin/mounts.h"
#include "common/base/text.h"
#include "common/protocol/convert.h"

namespace sanfs::tools {
namespace {

Result<Account> parse_account(const std::string& kind, const std::string& name) {
  if (kind == "tree") return Account{AccountKind::kTree, raw(TRY(inode_at(name)))};
  if (kind != "user" && kind != "group")
    return fail(EINVAL, "a quota is for a user, a group or a tree, not for '{}'", kind);
  const AccountKind known = kind == "user" ? AccountKind::kUser : AccountKind::kGroup;
  if (const passwd* user = kind == "user" ? ::getpwnam(name.c_str()) : nullptr)
    return Account{known, user->pw_uid};
  if (const group* found = kind == "group" ? ::getgrnam(name.c_str()) : nullptr)
    return Account{known, found->gr_gid};
  if (uint32_t id = 0; absl::SimpleAtoi(name, &id)) return Account{known, id};
  return fail(EINVAL, "this host knows no {} '{}'; a number will do", kind, name);
}

std::string name_in(const wire::Quota& quota) {
  const Account account = from_wire(quota.account());
  if (account.kind == AccountKind::kTree) return quota.path();
  if (const passwd* user = account.kind == AccountKind::kUser ? ::getpwuid(account.id) : nullptr)
    return user->pw_name;
  if (const group* found = account.kind == AccountKind::kGroup ? ::getgrgid(account.id) : nullptr)
    return found->gr_name;
  return std::to_string(account.id);
}

Report describe_quota(const wire::Quota& quota) {
  const auto limit = [](uint64_t most, uint64_t unit) {
    return most == kNoLimit ? Report() : Report(most * unit);
  };
  return {{"kind", name_of(from_wire(quota.account()).kind)},
          {"id", quota.account().id()},
          {"name", name_in(quota)},
          {"used_bytes", quota.used().blocks() * kBlockBytes},
          {"used_files", quota.used().files()},
          {"limit_bytes", limit(quota.limit().blocks(), kBlockBytes)},
          {"limit_files", limit(quota.limit().files(), 1)}};
}

}  // namespace

Result<Report> ask_quotas(Caller& server) {
  const auto list = TRY(server.call(wire::ListQuotas()));
  Report quotas = Report::array();
  for (const wire::Quota& quota : list.quotas()) quotas.push_back(describe_quota(quota));
  return Report{{"quotas", quotas}};
}

void print_quotas(const Report& report) {
  constexpr auto kRow = "{:6}{:>12}{:>12}{:>12}{:>12}  {}\n";
  fmt::print(kRow, "", "used", "limit", "files", "limit", "name");
  for (const Report& quota : report["quotas"]) {
    const Report& bytes = quota["limit_bytes"];
    const Report& files = quota["limit_files"];
    fmt::print(kRow, text_of(quota["kind"]), format_size(quota["used_bytes"]),
               bytes.is_null() ? "-" : format_size(bytes), number_of(quota["used_files"]),
               files.is_null() ? "-" : files.dump(), printable(text_of(quota["name"])));
  }
}

Result<Report> set_quota(Caller& server, const std::string& kind, const std::string& name,
                         const QuotaOptions& options) {
  wire::SetQuota request;
  to_wire(TRY(parse_account(kind, name)), request.mutable_account());
  request.set_removes(options.removes);
  if (options.bytes)
    request.set_blocks(*options.bytes == "none" ? kNoLimit
                                                : blocks_for(TRY(parse_size(*options.bytes))));
  uint64_t files = kNoLimit;
  if (options.files && *options.files != "none" && !absl::SimpleAtoi(*options.files, &files))
    return fail(EINVAL, "--files takes a number or 'none', not '{}'", *options.files);
  if (options.files) request.set_files(files);
  if (options.removes == (options.bytes || options.files))
    return fail(
        EINVAL,
        "`sanfs quota set` needs --bytes or --files, and `sanfs quota remove` takes neither");
  Report quotas = Report::array({describe_quota(TRY(server.call(request)).quota())});
  return Report{{"quotas", options.removes && kind == "tree" ? Report::array() : quotas}};
}

Result<Report> ask_du(Caller& server, const std::string& path) {
  wire::ListQuotas request;
  to_wire(TRY(parse_account("tree", path)), request.mutable_account());
  const auto list = TRY(server.call(request));
  if (list.quotas().empty())
    return fail(
        EINVAL,
        "{} is not the top of a quota tree; use du, or `sanfs quota set tree PATH --bytes none`",
        path);
  Report report{{"path", path}};
  report.update(describe_quota(list.quotas(0)));
  return report;
}

void print_du(const Report& report) {
  fmt::print("{} in {}  {}\n", format_size(report["used_bytes"]),
             count_of(report["used_files"], "file"), printable(text_of(report["path"])));
}

}  // namespace sanfs::tools
