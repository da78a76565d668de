#include "common/base/settings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <gflags/gflags.h>

#include <fstream>
#include <set>

#include "common/base/text.h"

DECLARE_string(flagfile);

namespace sanfs {
namespace {

constexpr size_t kLongestSettingsBytes = 65536;

struct Setting {
  std::string name;
  std::optional<std::string> value;
};

Result<std::vector<std::string>> read_lines(const std::string& path) {
  std::ifstream file(path);
  std::string text(kLongestSettingsBytes + 1, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) return fail_system(errno, "cannot read " + path);
  text.resize(file.gcount());
  if (text.size() > kLongestSettingsBytes || text.contains('\0')) {
    return fail(EINVAL, "{} is not a file of settings, which is up to {} of UTF-8 text", path,
                format_size(kLongestSettingsBytes));
  }
  text = absl::StrReplaceAll(text, {{"\xEF\xBB\xBF", ""}, {"\r\n", "\n"}, {"\r", "\n"}});
  return std::vector<std::string>(absl::StrSplit(text, '\n'));
}

// As in a shell, a comment begins a word, and not within quotes.
std::string without_comment(const std::string& line) {
  size_t end = 0;
  for (; end < line.size(); ++end) {
    const char letter = line[end];
    if (letter == '#' && (end == 0 || absl::ascii_isspace(line[end - 1]))) break;
    const bool is_quote = letter == '"' || letter == '\'';
    const size_t closing = is_quote ? line.find(letter, end + 1) : std::string::npos;
    if (closing != std::string::npos) end = closing;
  }
  return std::string(absl::StripAsciiWhitespace(line.substr(0, end)));
}

std::string without_quotes(const std::string& value) {
  const bool is_quoted = (value.starts_with('"') || value.starts_with('\'')) &&
                         value.find(value.front(), 1) == value.size() - 1;
  return is_quoted ? value.substr(1, value.size() - 2) : value;
}

// "--name=value", as well as "name = value" and "--name value".
Setting parse_setting(const std::string& line) {
  const size_t end = line.find_first_of("= \t");
  Setting setting{std::string(absl::StripPrefix(absl::StripPrefix(line.substr(0, end), "-"), "-"))};
  if (end == std::string::npos) return setting;
  const std::string rest(absl::StripAsciiWhitespace(line.substr(end)));
  setting.value =
      without_quotes(std::string(absl::StripAsciiWhitespace(absl::StripPrefix(rest, "="))));
  return setting;
}

Status apply_setting(Setting setting, std::string_view flags_file, std::set<std::string>& seen) {
  gflags::CommandLineFlagInfo flag;
  const auto is_flag = [&](const std::string& name) {
    return gflags::GetCommandLineFlagInfo(name.c_str(), &flag) && flag.filename == flags_file &&
           flag.name != "settings";
  };
  if (!setting.value && setting.name.starts_with("no") && is_flag(setting.name.substr(2)) &&
      flag.type == "bool") {
    setting.value = "false";
  } else if (!is_flag(setting.name)) {
    return fail(EINVAL, "'{}' is not a setting; --help lists them", setting.name);
  }
  if (!seen.insert(flag.name).second) return fail(EINVAL, "'{}' is set twice", setting.name);
  if (!setting.value && flag.type != "bool") {
    return fail(EINVAL, "'{}' needs a value: {}", setting.name, flag.description);
  }
  // As a default, it gives way to the command line.
  const std::string value = setting.value.value_or("true");
  if (gflags::SetCommandLineOptionWithMode(flag.name.c_str(), value.c_str(),
                                           gflags::SET_FLAGS_DEFAULT)
          .empty()) {
    return fail(EINVAL, "'{}' cannot be '{}'; it takes {}", setting.name, value,
                flag.type == "bool" ? "true or false" : flag.description);
  }
  return {};
}

}  // namespace

Status apply_settings(const std::string& path, std::string_view flags_file) {
  if (!FLAGS_flagfile.empty()) {
    return fail(EINVAL, "--flagfile overlooks mistakes; pass --settings {}", FLAGS_flagfile);
  }
  if (path.empty()) return {};
  std::set<std::string> seen;
  const std::vector<std::string> lines = TRY(read_lines(path));
  for (size_t index = 0; index < lines.size(); ++index) {
    const std::string line = without_comment(lines[index]);
    if (line.empty()) continue;
    const Status applied = apply_setting(parse_setting(line), flags_file, seen);
    if (!applied) return fail(EINVAL, "{}:{}: {}", path, index + 1, applied.error().text());
  }
  return {};
}

bool is_from_settings(const char* flag) {
  return gflags::GetCommandLineFlagInfoOrDie(flag).is_default;
}

}  // namespace sanfs
