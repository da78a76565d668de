#pragma once

#include "common/base/result.h"
#include "common/io/loop.h"

namespace sanfs::tools {

// Of --rate. Zero if it is empty.
Result<uint64_t> parse_rate(const std::string& text);

// Shows on standard error how far long work has come: as a bar on a terminal, and otherwise as a
// line now and then.
class ProgressMeter {
 public:
  ProgressMeter(Loop& loop, std::string activity);
  ProgressMeter(const ProgressMeter&) = delete;
  ProgressMeter& operator=(const ProgressMeter&) = delete;
  ~ProgressMeter();

  void show(uint64_t done_bytes, uint64_t total_bytes);

 private:
  Loop& loop_;
  std::string activity_;
  bool is_terminal_;
  Instant shown_at_;
};

}  // namespace sanfs::tools
