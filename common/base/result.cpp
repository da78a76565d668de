#include "common/base/result.h"

#include <cstdlib>
#include <system_error>

#include "common/base/log.h"

namespace sanfs {

std::string Error::text() const {
  return message.empty() ? std::generic_category().message(code) : message;
}

Failure fail_system(int code, std::string_view what) {
  return fail(code, "{}: {}", what, std::generic_category().message(code));
}

void invariant_broken(const char* condition, const char* file, int line) {
  log::error("{}:{}: broken invariant: {}", file, line, condition);
  std::abort();
}

}  // namespace sanfs
