#include "common/base/repeat_limiter.h"

#include <absl/strings/ascii.h>

#include "common/base/text.h"
#include "common/base/threads.h"

namespace sanfs::log {

RepeatLimiter::~RepeatLimiter() {
  timekeeper_ = {};
  end_period();
}

void RepeatLimiter::write(Level level, const std::string& text) {
  std::string name = text;
  if (level != Level::kInfo) std::erase_if(name, absl::ascii_isdigit);
  const std::scoped_lock lock(mutex_);
  if (Clock::now() >= period_end_ || kinds_.size() >= kMostKinds) end_period();
  Kind& kind = kinds_[name];
  if (++kind.count <= kLinesOfAKind) return output_(level, text);
  kind.level = level;
  kind.last_held = text;
  if (timekeeper_.joinable()) return;
  timekeeper_ = with_signals_blocked(
      [this] { return std::jthread([this](const auto& stop) { keep_time(stop); }); });
}

void RepeatLimiter::end_period() {
  for (const auto& [name, kind] : kinds_) {
    if (kind.count <= kLinesOfAKind) continue;
    output_(kind.level, fmt::format("held back {} like this: {}",
                                    count_of(kind.count - kLinesOfAKind, "line"), kind.last_held));
  }
  kinds_.clear();
  period_end_ = Clock::now() + kPeriod;
}

// The count is due even if no further line comes.
void RepeatLimiter::keep_time(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  while (
      !stopped.wait_until(lock, stop, auto(period_end_), [&] { return stop.stop_requested(); })) {
    if (Clock::now() >= period_end_) end_period();
  }
}

}  // namespace sanfs::log
