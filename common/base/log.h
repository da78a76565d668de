#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace sanfs::log {

enum class Level : std::uint8_t { kInfo, kWarning, kError };

// A command's warnings read "program: text". A server's lines carry a time and a level, and its
// repeats are held back. Systemd's journal gets only the level, since it adds the rest itself.
void as_command(const std::string& program);
void as_server();
void to_syslog(const std::string& program);
void silence();

// A server says this once, before its first `info`. A command, or a server that fails to start,
// says only what went wrong.
void open_with(std::string text);

void write(Level level, std::string_view text);

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kInfo, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kWarning, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::kError, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace sanfs::log
