// Checks a stopped filesystem, and writes nothing: the journal is replayed in memory.
#pragma once

#include "common/io/world.h"

namespace sanfs::tools {

struct CheckReport {
  static constexpr size_t kMostListedProblems = 1000;

  template <class... Args>
  void problem(fmt::format_string<Args...> format, Args&&... args) {
    if (problem_count++ >= kMostListedProblems) return;
    problems.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  // True if there was nothing to note.
  bool passes(const Status& status) {
    if (!status) problem("{}", status.error().text());
    return status.has_value();
  }

  uint64_t problem_count = 0;
  std::vector<std::string> problems;
  std::vector<std::string> notes;  // What is worth knowing, but is no damage.
  uint64_t inodes = 0;
  uint64_t total_blocks = 0;
  uint64_t file_blocks = 0;
};

// An error means that the check could not be made. Damage goes into the report.
Result<CheckReport> check_filesystem(World& world, const std::string& path);

}  // namespace sanfs::tools
