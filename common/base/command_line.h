#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <vector>

#include "common/base/result.h"

namespace sanfs {

using Arguments = std::vector<std::string>;

// A page of help of its own, which is shown when its word comes first.
struct Topic {
  std::string word;
  std::string description;
  std::vector<std::string> flags;  // These are listed only on the pages that name them.
};

struct Command {
  std::string name;
  std::string synopsis;     // What follows the name.
  std::string description;  // Ends with an example.
  std::string flags_file;   // `__FILE__` of the program, so that --help lists only its own flags.
  size_t fewest_arguments = 1;
  size_t most_arguments = 1;
  int failure_status = 1;
  int usage_status = 2;
  std::vector<Topic> topics;
};

// Parses the flags, answers --help and --version, and runs `body`, which returns the exit status.
// An error becomes one line on standard error.
int run_command(const Command& command, int argc, char** argv,
                absl::FunctionRef<Result<int>(const Arguments&)> body);

}  // namespace sanfs
