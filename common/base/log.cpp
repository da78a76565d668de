#include "common/base/log.h"

#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/sinks/syslog_sink.h>
#include <spdlog/spdlog.h>

#include <array>

#include "common/base/text.h"

namespace sanfs::log {

void as_command(const std::string& program) {
  spdlog::set_default_logger(spdlog::stderr_logger_mt(program));
  spdlog::set_pattern("%n: %v");
  spdlog::set_level(spdlog::level::warn);
}

void as_server() {
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
  spdlog::set_level(spdlog::level::info);
}

void to_syslog(const std::string& program) {
  spdlog::set_default_logger(spdlog::syslog_logger_mt("syslog", program, LOG_PID, LOG_DAEMON));
  spdlog::set_level(spdlog::level::info);
}

void silence() { spdlog::set_level(spdlog::level::off); }

void write(Level level, std::string_view text) {
  constexpr std::array kLevels{spdlog::level::info, spdlog::level::warn, spdlog::level::err};
  spdlog::log(kLevels.at(static_cast<size_t>(level)), printable(text));
}

}  // namespace sanfs::log
