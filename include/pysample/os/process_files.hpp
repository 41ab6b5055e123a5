#pragma once

#include <sys/types.h>

#include <string>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// Opens `path`, relative to `folder`, for reading. Empty unless it is a regular file.
FileDescriptor open_regular_file(int folder, const std::string& path);

// The files that one process sees. Several threads may open them at once.
class Files {
 public:
  virtual ~Files() = default;

  // Regular files only: opening a pipe or a device could block, or disturb the job.
  [[nodiscard]] virtual FileDescriptor open(const std::string& absolute_path) const = 0;
  // Like open, but reaches the program's own file even if it has been deleted or replaced.
  [[nodiscard]] virtual FileDescriptor open_mapped(const std::string& absolute_path) const = 0;
  [[nodiscard]] virtual const std::string& executable_path() const = 0;
};

// The files of a running process, also inside a container. Two kept descriptors reach them after
// the process has ended. Without those descriptors they are reached through /proc while it lives.
class ProcessFiles final : public Files {
 public:
  explicit ProcessFiles(pid_t pid);

  [[nodiscard]] FileDescriptor open(const std::string& absolute_path) const override;
  [[nodiscard]] FileDescriptor open_mapped(const std::string& absolute_path) const override;
  [[nodiscard]] const std::string& executable_path() const override { return executable_path_; }

 private:
  pid_t pid_;
  FileDescriptor root_, executable_;  // Either may be empty.
  std::string executable_path_;
};

}  // namespace pysample::os
