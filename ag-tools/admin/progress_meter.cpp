#include "ag-tools/admin/progress_meter.h"

#include <unistd.h>

#include "common/base/text.h"

namespace sanfs::tools {

Result<uint64_t> parse_rate(const std::string& text) {
  const uint64_t rate = text.empty() ? 0 : TRY(parse_size(text));
  if (rate == 0 && !text.empty())
    return fail(EINVAL, "--rate needs more than 0; leave it out for no limit");
  return rate;
}

ProgressMeter::ProgressMeter(Loop& loop, std::string activity)
    : loop_(loop),
      activity_(std::move(activity)),
      is_terminal_(::isatty(STDERR_FILENO) != 0),
      shown_at_(loop.now()) {}

ProgressMeter::~ProgressMeter() {
  if (is_terminal_) std::fputs("\r\033[K", stderr);
}

void ProgressMeter::show(uint64_t done_bytes, uint64_t total_bytes) {
  constexpr uint64_t kBarWidth = 25;
  if (loop_.now() < shown_at_ + (is_terminal_ ? 200ms : 2000ms) || total_bytes == 0) return;
  shown_at_ = loop_.now();
  const auto percent = static_cast<uint64_t>(100.0 * static_cast<double>(done_bytes) /
                                             static_cast<double>(total_bytes));
  const std::string text = fmt::format("{}: {}%, {} of {}", activity_, percent,
                                       format_size(done_bytes), format_size(total_bytes));
  if (is_terminal_) {
    fmt::print(stderr, "\r[{:{}}] {}\033[K", std::string(percent * kBarWidth / 100, '#'), kBarWidth,
               text);
  } else {
    fmt::print(stderr, "{}\n", text);
  }
}

}  // namespace sanfs::tools
