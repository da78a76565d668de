// Expected failures are values. Only a broken invariant of our own stops the program.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <expected>
#include <string>
#include <utility>

namespace sanfs {

struct Error {
  int code = EIO;       // What a system call on the mount would report.
  std::string message;  // For people. Empty where the code says it all, as for ENOENT.

  [[nodiscard]] std::string text() const;
};

using Failure = std::unexpected<Error>;

template <class T>
class [[nodiscard]] Result : public std::expected<T, Error> {
 public:
  using std::expected<T, Error>::expected;
};

using Status = Result<void>;

inline Failure fail(int code) { return Failure(Error{code, {}}); }
inline Failure fail(Error error) { return Failure(std::move(error)); }

template <class... Args>
Failure fail(int code, fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{code, fmt::format(format, std::forward<Args>(args)...)});
}

// "`what`: No such file or directory".
Failure fail_system(int code, std::string_view what);

[[noreturn]] void invariant_broken(const char* condition, const char* file, int line);

template <class T>
T unwrap(Result<T>&& result) {
  return *std::move(result);
}
inline void unwrap(Status&& /*status*/) {}

}  // namespace sanfs

// The value of a Result, or else an early return of its error.
#define TRY(...)                                                \
  ({                                                            \
    auto tried = (__VA_ARGS__);                                 \
    if (!tried) return ::sanfs::fail(std::move(tried.error())); \
    ::sanfs::unwrap(std::move(tried));                          \
  })

#define INVARIANT(condition) \
  ((condition) ? void() : ::sanfs::invariant_broken(#condition, __FILE__, __LINE__))
