#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pysample/os/memory.hpp"

namespace pysample::os {

struct Mapping {
  Range range;
  std::uint64_t offset = 0;
  std::uint64_t inode = 0;
  bool executable = false;
  std::string path;  // As the process sees it, without " (deleted)". Also "[vdso]", or empty.
};

// The mappings that can hold code or an ELF header, by address.
std::vector<Mapping> parse_code_mappings(std::string_view maps);

// The address of the 16 random bytes that the kernel supplies at exec (AT_RANDOM). While those
// bytes stay the same, the process runs the same program.
Address exec_token_address(pid_t pid);

}  // namespace pysample::os
