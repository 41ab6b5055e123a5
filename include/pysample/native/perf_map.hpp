#pragma once

#include <map>
#include <string>

#include "pysample/native/module.hpp"
#include "pysample/os/process_files.hpp"

namespace pysample::native {

// The names that a JIT compiler lists for perf, in a file that grows as it compiles.
class PerfMap {
 public:
  // `pid` is the process's id inside its own PID namespace.
  PerfMap(const os::Files& files, pid_t pid);

  // Reads any new lines of the file first. Empty if the address is not listed.
  std::string name_at(Address address);

 private:
  struct MappedSymbol {
    Address start;
    std::string name;
  };
  using Functions = std::map<Address, MappedSymbol>;  // By their end.

  void read_new_lines();
  void add_line(const std::string& line);

  const os::Files& files_;
  std::string path_;
  os::FileDescriptor file_;  // It stays open, since a compiler may delete the file when it exits.
  off_t bytes_read_ = 0;
  std::string unfinished_line_;
  // When `newer_` has used up half of the memory allowed, it replaces `older_`.
  Functions newer_, older_;
  std::size_t newer_bytes_ = 0;
};

}  // namespace pysample::native
