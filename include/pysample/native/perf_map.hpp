#pragma once

#include <map>
#include <string>

#include "pysample/native/module.hpp"
#include "pysample/os/process_files.hpp"

namespace pysample::native {

// The names that a JIT compiler lists for perf, in a file that grows as it compiles.
class PerfMap {
 public:
  // `pid` is the one that the process has for itself.
  PerfMap(const os::ProcessFiles& files, pid_t pid);

  // Empty if the address is not listed.
  std::string name_at(Address address);

 private:
  void read_new_lines();

  const os::ProcessFiles& files_;
  std::string path_;
  os::FileDescriptor file_;
  std::string unfinished_line_;
  std::map<Address, std::pair<Address, std::string>> by_end_;
};

}  // namespace pysample::native
