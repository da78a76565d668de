#include "common/base/log.h"

#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/syslog_sink.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

#include <array>

#include "common/base/repeat_limiter.h"
#include "common/base/text.h"

namespace sanfs::log {
namespace {

void emit(Level level, const std::string& text) {
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::log(kLevels.at(static_cast<size_t>(level)), printable(text));
}

struct State {
  State() { spdlog::default_logger(); }  // Made first, so that it takes the limiter's last counts.

  std::atomic<bool> is_server = false;
  std::string opening;  // Set before there are threads.
  std::once_flag opened;
  RepeatLimiter limiter{emit};
};

State& state() {
  static State the_state;
  return the_state;
}

// A child may have the variable, and yet write somewhere else.
bool writes_to_journal() {
  const char* stream = std::getenv("JOURNAL_STREAM");
  struct stat status{};
  return stream != nullptr && ::fstat(STDERR_FILENO, &status) == 0 &&
         fmt::format("{}:{}", status.st_dev, status.st_ino) == stream;
}

// A line's level, as syslog's number.
class Priority final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& line, const std::tm& /*time*/,
              spdlog::memory_buf_t& out) override {
    int priority = LOG_INFO;
    if (line.level == spdlog::level::warn) priority = LOG_WARNING;
    if (line.level == spdlog::level::err) priority = LOG_ERR;
    fmt::format_to(std::back_inserter(out), "{}", priority);
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<Priority>();
  }
};

void set_pattern(const char* pattern) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<Priority>('*').set_pattern(writes_to_journal() ? "<%*>%v" : pattern);
  spdlog::set_formatter(std::move(formatter));
}

}  // namespace

void as_command(const std::string& program) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(program));
  set_pattern("%n: %v");
  spdlog::set_level(spdlog::level::warn);
}

void as_server() {
  set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
  spdlog::set_level(spdlog::level::info);
  state().is_server = true;
}

void to_syslog(const std::string& program) {
  spdlog::set_default_logger(spdlog::syslog_logger_mt("syslog", program, LOG_PID, LOG_DAEMON));
  spdlog::set_level(spdlog::level::info);
}

void silence() { spdlog::set_level(spdlog::level::off); }

void open_with(std::string text) { state().opening = std::move(text); }

void write(Level level, std::string_view text) {
  if (!state().is_server) return emit(level, std::string(text));
  if (level == Level::kInfo && !state().opening.empty()) {
    std::call_once(state().opened, emit, level, state().opening);
  }
  state().limiter.write(level, std::string(text));
}

}  // namespace sanfs::log
