#include "common/srp/control.h"

#include <absl/strings/ascii.h>

#include <charconv>

namespace sanfs::srp {

Result<std::unique_ptr<Stream>> open_service(const Dialer& target, Service service) {
  auto stream = TRY(target());
  TRY(stream->write(packed_bytes(service)));
  return stream;
}

Result<std::unique_ptr<Caller>> call_target(Loop& loop, const Dialer& target) {
  return std::make_unique<Caller>(loop, TRY(open_service(target, Service::kControl)));
}

Result<Address> parse_target(std::string_view text) {
  if (is_volume_address(text)) text.remove_prefix(kScheme.size());
  if (text.ends_with('/')) text.remove_suffix(1);
  return Address::parse(text, kDefaultTargetPort);
}

Result<VolumeAddress> VolumeAddress::parse(std::string_view text) {
  const size_t slash = text.find('/', kScheme.size());
  if (!is_volume_address(text) || slash == std::string_view::npos || slash + 1 == text.size()) {
    return fail(EINVAL, "'{}' does not name a volume; write srp://HOST[:PORT]/VOLUME", text);
  }
  return VolumeAddress{TRY(parse_target(text.substr(0, slash))),
                       std::string(text.substr(slash + 1))};
}

std::string VolumeAddress::text() const {
  return fmt::format("{}{}/{}", kScheme, target.text(), volume);
}

Result<uint64_t> parse_guid(std::string_view text) {
  std::string digits = absl::AsciiStrToLower(std::string(text));
  absl::StripAsciiWhitespace(&digits);
  if (digits.starts_with("0x")) digits.erase(0, 2);
  std::erase(digits, ':');
  uint64_t guid = 0;
  const char* end = digits.data() + digits.size();
  if (digits.size() == 2 * sizeof(guid) && std::from_chars(digits.data(), end, guid, 16).ptr == end)
    return guid;
  return fail(
      EINVAL,
      "'{}' is not a port's GUID, which has 16 hexadecimal digits, as in 0002:c903:000e:0b73",
      text);
}

std::string format_guid(uint64_t guid) {
  return fmt::format("{:04x}:{:04x}:{:04x}:{:04x}", guid >> 48, (guid >> 32) & 0xffff,
                     (guid >> 16) & 0xffff, guid & 0xffff);
}

}  // namespace sanfs::srp
