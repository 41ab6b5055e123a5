#include "pysample/os/system_calls.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>

namespace pysample::os {
namespace {

// Older headers lack these; their numbers are the same on every architecture.
constexpr long kIoUringEnter = 426;
constexpr long kEpollPwait2 = 441;

bool is_one_of(long number, std::initializer_list<long> numbers) {
  return std::find(numbers.begin(), numbers.end(), number) != numbers.end();
}

}  // namespace

bool can_repeat_after_eintr(long number) {
#ifdef SYS_epoll_wait
  if (number == SYS_epoll_wait) return true;
#endif
  return is_one_of(number, {SYS_epoll_pwait, kEpollPwait2,     SYS_rt_sigtimedwait, SYS_semop,
                            SYS_semtimedop,  SYS_io_getevents, kIoUringEnter,       SYS_read,
                            SYS_readv,       SYS_write,        SYS_writev,          SYS_recvfrom,
                            SYS_recvmsg,     SYS_recvmmsg,     SYS_sendto,          SYS_sendmsg,
                            SYS_sendmmsg,    SYS_accept,       SYS_accept4,         SYS_connect,
                            SYS_sendfile,    SYS_splice});
}

bool can_block_midway(const SystemCall& call) {
  if (is_one_of(call.number, {SYS_write, SYS_sendto})) return call.arguments[2] > PIPE_BUF;
  if (call.number == SYS_recvfrom) return (call.arguments[3] & MSG_WAITALL) != 0;
  if (call.number == SYS_recvmsg) return (call.arguments[2] & MSG_WAITALL) != 0;
  return is_one_of(call.number,
                   {SYS_writev, SYS_sendmsg, SYS_sendmmsg, SYS_recvmmsg, SYS_sendfile, SYS_splice});
}

std::optional<Address> futex_address(const SystemCall& call) {
  // After a stop, a timed wait continues as restart_syscall, with its arguments still in place.
  if (!is_one_of(call.number, {SYS_futex, SYS_restart_syscall})) return std::nullopt;
  return call.arguments[0];
}

}  // namespace pysample::os
