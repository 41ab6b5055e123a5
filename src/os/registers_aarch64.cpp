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
                                 .code_address_mask = (Address{1} << 48) - 1,
                                 .perf_register_mask = (std::uint64_t{1} << 33) - 1,
                                 .elf_machine = EM_AARCH64};

// A call that failed cannot be restarted here: its result has replaced its first argument in x0,
// and the kernel shows a tracer neither that argument nor the call's number.
std::optional<ThreadContext> read_context_and_restart_call(pid_t tid) {
  user_regs_struct raw{};
  iovec target{&raw, sizeof raw};
  if (::ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &target) != 0) return std::nullopt;
  return context_from(raw);
}

ThreadContext context_from(const user_regs_struct& raw) {
  ThreadContext context;
  context.registers.pc = raw.pc;
  unsigned index = 0;
  for (const auto value : raw.regs) context.registers.set(index++, value);
  context.registers.set(kArchitecture.stack_pointer, raw.sp);
  return context;
}

Registers registers_before_call(Registers registers, Memory& /*memory*/) {
  constexpr unsigned kLinkRegister = 30;
  registers.pc = (registers.get(kLinkRegister).value_or(0) & kArchitecture.code_address_mask) - 1;
  return registers;
}

Registers registers_from_perf(std::span<const std::uint64_t> values) {
  // perf's order is x0 to x30, sp and pc, which agrees with DWARF's numbers.
  Registers registers;
  for (unsigned index = 0; index < Registers::kCount; ++index) registers.set(index, values[index]);
  registers.pc = values[Registers::kCount];
  return registers;
}

}  // namespace pysample::os
