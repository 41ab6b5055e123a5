#include "pysample/os/kernel_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "pysample/os/descriptor_budget.hpp"

namespace pysample::os {

KernelFile::KernelFile(std::string path) : path_(std::move(path)), kept_(open()) {
  if (!can_keep(kept_)) kept_ = {};
}

KernelFile::KernelFile(pid_t pid, std::string_view name)
    : KernelFile(fmt::format("/proc/{}/{}", pid, name)) {}

FileDescriptor KernelFile::open() const {
  return FileDescriptor(path_.empty() ? -1 : ::open(path_.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string_view KernelFile::read(std::span<char> buffer) const {
  const FileDescriptor opened = kept_ ? FileDescriptor() : open();
  const int file = kept_ ? kept_.get() : opened.get();
  const ssize_t size = file < 0 ? 0 : ::pread(file, buffer.data(), buffer.size(), 0);
  return {buffer.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::size_t KernelFile::subfolder_count() const {
  // A folder has one link for each subfolder, one for its own name and one for ".".
  struct stat status {};
  const int result = kept_ ? ::fstat(kept_.get(), &status) : ::stat(path_.c_str(), &status);
  return result == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

}  // namespace pysample::os
