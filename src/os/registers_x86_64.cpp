#include <sys/ptrace.h>
#include <sys/user.h>

#include <cerrno>
#include <cstddef>

#include <algorithm>
#include "pysample/os/registers.hpp"
#include "pysample/os/system_calls.hpp"

namespace pysample::os {
namespace {

// Kernel-internal: restart the call unless a signal handler runs, which then sees EINTR as it
// would have without us.
constexpr long kRestartUnlessHandled = -514;
constexpr long kInterrupted = -512;
constexpr auto kRestartAlways = static_cast<unsigned long long>(-513);

}  // namespace

const Architecture kArchitecture{.stack_pointer = 7,
                                 .frame_pointer = 6,
                                 .second_base = 3,
                                 .call_arguments = {5, 4, 1, 10, 8, 9},
                                 .red_zone = 128,
                                 .code_address_mask = ~Address{0}};

std::optional<ThreadContext> read_context_and_restart_call(pid_t tid) {
  user_regs_struct raw{};
  if (::ptrace(PTRACE_GETREGS, tid, nullptr, &raw) != 0) return std::nullopt;
  ThreadContext context;
  context.registers.pc = raw.rip;
  unsigned index = 0;
  for (const auto value : {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp,
                           raw.r8, raw.r9, raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15}) {
    context.registers.set(index++, value);
  }
  const auto number = static_cast<long>(raw.orig_rax);
  if (number < 0) return context;
  context.call = SystemCall{number, {raw.rdi, raw.rsi, raw.rdx, raw.r10, raw.r8, raw.r9}};
  context.result = static_cast<std::int64_t>(raw.rax);
  if (context.result == -EINTR && can_repeat_after_eintr(number)) {
    ::ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
  }
  return context;
}

bool aim_at_rest_of_transfer(pid_t tid, const ThreadContext& cut) {
  user_regs_struct raw{};
  if (::ptrace(PTRACE_GETREGS, tid, nullptr, &raw) != 0) return false;
  raw.rsi += cut.result;
  raw.rdx -= cut.result;
  raw.rax = kRestartAlways;
  return ::ptrace(PTRACE_SETREGS, tid, nullptr, &raw) == 0;
}

bool conclude_transfer(pid_t tid, ThreadContext& cut, bool has_run) {
  user_regs_struct raw{};
  if (!cut.call || ::ptrace(PTRACE_GETREGS, tid, nullptr, &raw) != 0) return false;
  const auto more = has_run ? static_cast<std::int64_t>(raw.rax) : 0;
  raw.rax = cut.result += std::max<std::int64_t>(more, 0);
  raw.rsi = cut.call->arguments[1];
  raw.rdx = cut.call->arguments[2];
  raw.rip = cut.registers.pc;
  ::ptrace(PTRACE_SETREGS, tid, nullptr, &raw);
  return (more > 0 || more == kInterrupted || more == -EINTR) && has_buffer_left(cut);
}

}  // namespace pysample::os
