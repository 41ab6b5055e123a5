#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#include "pysample/os/registers.hpp"

namespace pysample::os {

const Architecture kArchitecture{.stack_pointer = 31,
                                 .frame_pointer = 29,
                                 .second_base = 30,
                                 .call_arguments = {0, 1, 2, 3, 4, 5},
                                 .red_zone = 0,
                                 .code_address_mask = (Address{1} << 48) - 1};

// A call that failed cannot be restarted here: its result has replaced its first argument in x0,
// and the kernel shows a tracer neither that argument nor the call's number.
std::optional<ThreadContext> read_context_and_restart_call(pid_t tid) {
  user_regs_struct raw{};
  iovec target{&raw, sizeof raw};
  if (::ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &target) != 0) return std::nullopt;
  ThreadContext context;
  context.registers.pc = raw.pc;
  unsigned index = 0;
  for (const auto value : raw.regs) context.registers.set(index++, value);
  context.registers.set(kArchitecture.stack_pointer, raw.sp);
  return context;
}

bool aim_at_rest_of_transfer(pid_t /*tid*/, const ThreadContext& /*cut*/) { return false; }
bool conclude_transfer(pid_t /*tid*/, ThreadContext& /*cut*/, bool /*has_run*/) { return false; }

}  // namespace pysample::os
