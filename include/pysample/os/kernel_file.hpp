#pragma once

#include <sys/types.h>

#include <span>
#include <string>
#include <string_view>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// A small file in /proc or /sys that is read again and again. The file stays open if descriptors
// are plentiful, which makes each read cheap and ties the file to one process even if the pid is
// reused. Otherwise the file is opened for each read.
class KernelFile {
 public:
  explicit KernelFile(std::string path);
  // The file /proc/PID/NAME.
  KernelFile(pid_t pid, std::string_view name);

  // The start of the file. Empty if it cannot be read.
  std::string_view read(std::span<char> buffer) const;
  // For a folder, the number of its subfolders. 0 if it is gone.
  [[nodiscard]] std::size_t subfolder_count() const;

 private:
  [[nodiscard]] FileDescriptor open() const;

  std::string path_;
  FileDescriptor kept_;
};

}  // namespace pysample::os
