// Files that exist only in memory, through which the layers share their tables with pysample. Such
// a file has no name, so it goes when the last process that has it open or mapped does.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {

// A page takes no memory until it is used. Throws std::system_error.
FileDescriptor make_memory_file(const std::string& name, std::size_t size);
// Another process's, for reading. Empty unless it has this size, and can never shrink.
FileDescriptor open_memory_file(pid_t pid, int descriptor, std::size_t size);
// Gives the memory of a part back. That part then reads as zeros.
void clear_part(const FileDescriptor& file, std::size_t start, std::size_t size);

struct Unmap {
  std::size_t size = 0;
  void operator()(void* address) const;
};
using MappedPart = std::unique_ptr<void, Unmap>;

// Null if the part cannot be mapped.
MappedPart map_part(const FileDescriptor& file, std::size_t start, std::size_t size,
                    int protection);

}  // namespace pysample::os
