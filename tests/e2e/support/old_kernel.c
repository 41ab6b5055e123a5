// Preloaded, this makes the C library answer as on RHEL 7's Linux 3.10. $SCHEDSTAT names a file
// that stands in for every `schedstat`. With $NO_WAITS, no wait for any child works at all.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static int fail(int error) {
  errno = error;
  return -1;
}

int waitid(idtype_t kind, id_t id, siginfo_t* info, int options) {
  const int known = WNOHANG | WNOWAIT | WEXITED | WSTOPPED | WCONTINUED;
  if ((options & ~known) != 0) return fail(EINVAL);
  if (kind != P_ALL) return REAL(waitid)(kind, id, info, options);
  if (getenv("NO_WAITS") != NULL) return fail(EPERM);
  const int result = REAL(waitid)(kind, id, info, options);
  // Without __WALL, only main threads are reported. Only their ids have a process clock.
  clockid_t clock = 0;
  if (result == 0 && info->si_pid > 0 && clock_getcpuclockid(info->si_pid, &clock) != 0)
    info->si_pid = 0;
  return result;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  const char* stand_in = getenv("SCHEDSTAT");
  return REAL(open)(stand_in != NULL && strstr(path, "/schedstat") ? stand_in : path, flags, mode);
}

ssize_t readlink(const char* path, char* target, size_t size) {
  return strstr(path, "/map_files/") ? fail(EPERM) : REAL(readlink)(path, target, size);
}
