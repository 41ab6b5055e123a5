#include "pysample/os/memory_file.hpp"

#include <fmt/format.h>
#include <linux/falloc.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <filesystem>

#include "pysample/collector/memory_file.h"

namespace pysample::os {

FileDescriptor make_memory_file(const std::string& name, std::size_t size) {
  errno = EFBIG;  // The check of the size sets no error of its own.
  FileDescriptor file(create_memory_file(name.c_str(), size));
  if (!file) throw std::system_error(errno, std::generic_category());
  return file;
}

FileDescriptor open_memory_file(pid_t pid, int descriptor, std::size_t size) {
  const std::string path = fmt::format("/proc/{}/fd/{}", pid, descriptor);
  // The number may by now be that of a device or a pipe, which would notice being opened.
  std::error_code gone;
  if (!std::filesystem::read_symlink(path, gone).string().starts_with("/memfd:")) return {};
  FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  const int seals = ::fcntl(file.get(), kGetSeals);
  struct stat status {};
  if (seals < 0 || (seals & kSealShrink) == 0 || ::fstat(file.get(), &status) != 0 ||
      static_cast<std::size_t>(status.st_size) != size)
    return {};
  return file;
}

void clear_part(const FileDescriptor& file, std::size_t start, std::size_t size) {
  ::fallocate(file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(start),
              static_cast<off_t>(size));
}

void Unmap::operator()(void* address) const { ::munmap(address, size); }

MappedPart map_part(const FileDescriptor& file, std::size_t start, std::size_t size,
                    int protection) {
  void* address =
      ::mmap(nullptr, size, protection, MAP_SHARED, file.get(), static_cast<off_t>(start));
  return {address != MAP_FAILED ? address : nullptr, Unmap{size}};
}

}  // namespace pysample::os
