#include "common/base/text.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "common/base/descriptor.h"

namespace sanfs {

Result<uint64_t> parse_size(std::string_view text) {
  const auto invalid = [&] {
    return fail(EINVAL, "'{}' is not a size; write it like 512M, 4G or 1.5T", text);
  };
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(text)));
  double number = 0;
  const auto [rest, error] =
      std::from_chars(lower.data(), lower.data() + lower.size(), number, std::chars_format::fixed);
  if (error != std::errc() || !std::isfinite(number) || number < 0) return invalid();

  auto unit = absl::StripLeadingAsciiWhitespace(rest);
  const size_t power = unit.empty() ? std::string::npos : std::string_view("kmgtp").find(unit[0]);
  if (power != std::string::npos) {
    number = std::ldexp(number, 10 * (static_cast<int>(power) + 1));
    unit = absl::StripPrefix(unit.substr(1), "i");
  }
  if (!unit.empty() && unit != "b") return invalid();
  if (number >= std::ldexp(1, 63)) return fail(EINVAL, "the size '{}' is too large", text);
  return static_cast<uint64_t>(number);
}

std::string format_size(uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return fmt::format("{:.{}f} {}", amount, amount == std::floor(amount) ? 0 : 1, kUnits.at(unit));
}

std::string count_of(uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

std::string printable(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (absl::ascii_iscntrl(letter)) {
      escaped += fmt::format("\\x{:02x}", letter);
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

Result<std::string> read_text_file(const std::string& path) {
  constexpr size_t kLongestBytes = 4096;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text(kLongestBytes, '\0');
  const ssize_t length = file ? ::read(file.get(), text.data(), text.size()) : -1;
  if (length < 0) return fail_system(errno, "cannot read " + path);
  text.resize(length);
  return std::string(absl::StripAsciiWhitespace(absl::StripPrefix(text, "\xEF\xBB\xBF")));
}

Status check_plain_name(std::string_view name, size_t longest) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) || letter == '-' || letter == '_' || letter == '.';
  };
  if (!name.empty() && name.size() <= longest && std::ranges::all_of(name, is_plain)) return {};
  return fail(EINVAL, "'{}' cannot be a name; use 1 to {} letters, digits, '-', '_' and '.'", name,
              longest);
}

}  // namespace sanfs
