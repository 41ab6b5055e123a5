#include <elf.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#include <cerrno>
#include <cstddef>

#include "pysample/os/registers.hpp"
#include "pysample/os/system_calls.hpp"

namespace pysample::os {
namespace {

// The kernel's internal -ERESTARTNOHAND: the call restarts unless a signal handler runs. In that
// case the call fails with EINTR, as it would have without the profiler.
constexpr long kRestartUnlessHandled = -514;

}  // namespace

const Architecture kArchitecture{.stack_pointer = 7,
                                 .frame_pointer = 6,
                                 .second_base = 3,
                                 .call_arguments = {5, 4, 1, 10, 8, 9},
                                 .red_zone = 128,
                                 .code_address_mask = ~Address{0},
                                 .perf_register_mask = 0xFF01FF,
                                 .elf_machine = EM_X86_64};

ThreadContext context_from(const user_regs_struct& raw) {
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
  return context;
}

Registers registers_before_call(Registers registers, Memory& memory) {
  const Address sp = registers.get(kArchitecture.stack_pointer).value_or(0);
  registers.pc = memory.pointer(sp) - 1;
  registers.set(kArchitecture.stack_pointer, sp + sizeof(Address));
  return registers;
}

std::optional<ThreadContext> read_context_and_restart_call(pid_t tid) {
  user_regs_struct raw{};
  if (::ptrace(PTRACE_GETREGS, tid, nullptr, &raw) != 0) return std::nullopt;
  const ThreadContext context = context_from(raw);
  if (context.call && static_cast<std::int64_t>(raw.rax) == -EINTR &&
      can_repeat_after_eintr(context.call->number)) {
    ::ptrace(PTRACE_POKEUSER, tid, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
  }
  return context;
}

Registers registers_from_perf(std::span<const std::uint64_t> values) {
  // perf's order is ax, bx, cx, dx, si, di, bp, sp, ip, and then r8 to r15.
  constexpr std::array<unsigned, 8> kDwarfNumbers{0, 3, 2, 1, 4, 5, 6, 7};
  constexpr unsigned kIp = 8, kR8 = 8, kR15 = 15;
  Registers registers;
  for (unsigned index = 0; index < kIp; ++index) registers.set(kDwarfNumbers[index], values[index]);
  registers.pc = values[kIp];
  for (unsigned number = kR8; number <= kR15; ++number) registers.set(number, values[number + 1]);
  return registers;
}

}  // namespace pysample::os
