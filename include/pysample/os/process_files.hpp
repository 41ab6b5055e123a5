#pragma once

#include <sys/types.h>

#include <string>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// Opens files as a process sees them, also inside a container and after the process has ended.
class ProcessFiles {
 public:
  explicit ProcessFiles(pid_t pid);

  // Regular files only: opening a pipe or a device could block, or disturb the job.
  [[nodiscard]] FileDescriptor open(const std::string& absolute_path) const;
  // Like open, but reaches the program's own file even if it has been deleted or replaced.
  [[nodiscard]] FileDescriptor open_mapped(const std::string& absolute_path) const;
  [[nodiscard]] const std::string& executable_path() const { return executable_path_; }

 private:
  FileDescriptor root_, executable_;
  std::string executable_path_;
};

}  // namespace pysample::os
