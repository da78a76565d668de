// Text that people type and read.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/result.h"

namespace sanfs {

// Takes "4096", "512M", "4g", "4GiB", "1.5 T". Every unit is a power of 1024.
Result<uint64_t> parse_size(std::string_view text);

// "512 B", "1.5 GiB".
std::string format_size(uint64_t bytes);

// "1 file", "2 files".
std::string count_of(uint64_t count, std::string_view noun);

// Splits at commas, and drops empty items.
std::vector<std::string> split_list(std::string_view text);

// Of a filesystem or a volume: letters, digits, '-', '_' and '.'.
Status check_plain_name(std::string_view name, size_t longest);

// Spells out control characters, so that no name can forge a line or steer a terminal.
std::string printable(std::string_view text);

// The contents of a small file, less a byte order mark and surrounding white space.
Result<std::string> read_text_file(const std::string& path);

}  // namespace sanfs
