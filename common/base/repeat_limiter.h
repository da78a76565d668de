#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "common/base/log.h"

namespace sanfs::log {

// Passes on the first few lines of each kind in a period, and at its end says how many it held
// back. Warnings and errors that differ only in numbers, such as a port or a block, are of one
// kind. Other lines are a record of events, and repeat only if they are the same.
class RepeatLimiter {
 public:
  using Output = void (*)(Level, const std::string&);

  explicit RepeatLimiter(Output output) : output_(output) {}
  RepeatLimiter(const RepeatLimiter&) = delete;
  RepeatLimiter& operator=(const RepeatLimiter&) = delete;
  ~RepeatLimiter();

  void write(Level level, const std::string& text);

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::seconds kPeriod{5};
  static constexpr size_t kLinesOfAKind = 10;
  static constexpr size_t kMostKinds = 1024;

  struct Kind {
    size_t count = 0;
    Level level = Level::kInfo;
    std::string last_held;
  };

  void end_period();
  void keep_time(const std::stop_token& stop);

  Output output_;
  std::mutex mutex_;  // Guards all that follows.
  std::map<std::string, Kind> kinds_;
  Clock::time_point period_end_;
  std::jthread timekeeper_;  // Started late, since a process without threads runs faster.
};

}  // namespace sanfs::log
