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

bool resumes_unseen(long number) {
#ifdef SYS_poll
  if (is_one_of(number, {SYS_poll, SYS_select, SYS_pause})) return true;
#endif
  return is_one_of(number, {SYS_futex, SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll, SYS_pselect6,
                            SYS_wait4, SYS_waitid, SYS_restart_syscall});
}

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

bool can_be_cut_short(const SystemCall& call) {
  if (is_one_of(call.number, {SYS_write, SYS_sendto})) return call.arguments[2] > PIPE_BUF;
  if (call.number == SYS_recvfrom) return (call.arguments[3] & MSG_WAITALL) != 0;
  if (call.number == SYS_recvmsg) return (call.arguments[2] & MSG_WAITALL) != 0;
  return is_one_of(call.number, {SYS_writev, SYS_sendmsg, SYS_sendfile});
}

bool has_buffer_left(const ThreadContext& stopped) {
  const auto& call = stopped.call;
  if (!call || stopped.result <= 0 ||
      static_cast<std::uint64_t>(stopped.result) >= call->arguments[2])
    return false;
  // A second receive could join two datagrams, whereas only a stream takes part of a write.
  return is_one_of(call->number, {SYS_write, SYS_sendto});
}

std::optional<Address> futex_address(const SystemCall& call) {
  // A timed wait that met a stop goes on as restart_syscall, with its arguments still in place.
  if (!is_one_of(call.number, {SYS_futex, SYS_restart_syscall})) return std::nullopt;
  return call.arguments[0];
}

}  // namespace pysample::os
