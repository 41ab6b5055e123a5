#include "pysample/os/process_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "pysample/os/fields.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::os {

ProcessFiles::ProcessFiles(pid_t pid)
    : root_(open_proc(live_thread(pid), "root")),
      executable_(open_proc(live_thread(pid), "exe")),
      executable_path_(without_deleted_mark(os::executable_path(pid))) {}

FileDescriptor ProcessFiles::open(const std::string& absolute_path) const {
  const std::string path = "." + absolute_path;
  struct stat status {};
  if (::fstatat(root_.get(), path.c_str(), &status, 0) != 0 || !S_ISREG(status.st_mode)) return {};
  return FileDescriptor(::openat(root_.get(), path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
}

FileDescriptor ProcessFiles::open_mapped(const std::string& absolute_path) const {
  if (absolute_path != executable_path_) return open(absolute_path);
  return FileDescriptor(::fcntl(executable_.get(), F_DUPFD_CLOEXEC, 0));
}

}  // namespace pysample::os
