#include "pysample/os/process_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "pysample/os/descriptor_budget.hpp"
#include "pysample/os/fields.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::os {

FileDescriptor open_regular_file(int folder, const std::string& path) {
  struct stat status {};
  if (::fstatat(folder, path.c_str(), &status, 0) != 0 || !S_ISREG(status.st_mode)) return {};
  return FileDescriptor(::openat(folder, path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

ProcessFiles::ProcessFiles(pid_t pid)
    : pid_(pid),
      root_(open_proc(live_thread(pid), "root")),
      executable_(open_proc(live_thread(pid), "exe")),
      executable_path_(without_deleted_mark(os::executable_path(pid))) {
  if (!can_keep(root_)) root_ = {};
  if (!can_keep(executable_)) executable_ = {};
}

FileDescriptor ProcessFiles::open(const std::string& absolute_path) const {
  if (root_) return open_regular_file(root_.get(), "." + absolute_path);
  return open_regular_file(AT_FDCWD,
                           fmt::format("/proc/{}/root{}", live_thread(pid_), absolute_path));
}

FileDescriptor ProcessFiles::open_mapped(const std::string& absolute_path) const {
  if (absolute_path != executable_path_) return open(absolute_path);
  if (!executable_) return open_proc(live_thread(pid_), "exe");
  return FileDescriptor(::fcntl(executable_.get(), F_DUPFD_CLOEXEC, 0));
}

}  // namespace pysample::os
