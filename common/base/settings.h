// A file of flags, one to a line, as gflags has it. gflags' own reader passes over a line that it
// does not understand, and a server must not start without a setting that it was meant to have.
#pragma once

#include <string>

#include "common/base/result.h"

namespace sanfs {

// Sets the flags that the command line has not, from among those defined in `flags_file`. An empty
// `path` sets none.
Status apply_settings(const std::string& path, std::string_view flags_file);

// Of a flag that no longer has its default value.
bool is_from_settings(const char* flag);

// Adds the flag's name to the error, if its value could not be parsed.
template <class T>
Result<T> value_of_flag(std::string_view flag, Result<T> parsed) {
  return parsed ? std::move(parsed) : fail(EINVAL, "--{}: {}", flag, parsed.error().text());
}

}  // namespace sanfs
