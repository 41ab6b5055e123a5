// The system calls for files in memory, from Linux 3.17. Old C libraries do not have their names.
#pragma once

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __x86_64__
enum { kMemfdCreate = 319 };
#else
enum { kMemfdCreate = 279 };
#endif
enum { kMemfdCloseOnExec = 1, kMemfdAllowSealing = 2 };
enum { kAddSeals = 1033, kGetSeals = 1034, kSealShrink = 2 };

// A file that grows past this size gets its process the signal SIGXFSZ.
static inline rlim_t largest_file_size(void) {
  struct rlimit limit = {0, 0};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

// The descriptor, or -1. The file cannot shrink, which would crash a process that has mapped it.
static inline int create_memory_file(const char* name, size_t size) {
  if (size > largest_file_size()) return -1;
  const int file = (int)syscall(kMemfdCreate, name, kMemfdCloseOnExec | kMemfdAllowSealing);
  if (file < 0 || (ftruncate(file, (off_t)size) == 0 && fcntl(file, kAddSeals, kSealShrink) == 0))
    return file;
  close(file);
  return -1;
}
