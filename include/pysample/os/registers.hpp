// A thread's registers. Each architecture defines what is declared here in a file of its own.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "pysample/os/memory.hpp"

struct user_regs_struct;

namespace pysample::os {

struct SystemCall {
  long number = 0;
  std::array<std::uint64_t, 6> arguments{};
};

// General registers by DWARF number. A thread that is read without a stop shows only a few.
class Registers {
 public:
  static constexpr unsigned kCount = 32;

  Address pc = 0;

  void set(unsigned index, std::uint64_t value) {
    values_[index] = value;
    known_ |= 1U << index;
  }
  [[nodiscard]] std::optional<std::uint64_t> get(unsigned index) const {
    return (known_ >> index & 1U) != 0 ? std::optional(values_[index]) : std::nullopt;
  }
  void forget_all() { known_ = 0; }

 private:
  std::array<std::uint64_t, kCount> values_{};
  std::uint32_t known_ = 0;
};

struct Architecture {
  unsigned stack_pointer;
  unsigned frame_pointer;
  // The only other register that compilers use as the base of a frame in unwind tables.
  unsigned second_base;
  std::array<unsigned, 6> call_arguments;  // Of system calls.
  std::size_t red_zone;                    // Bytes below the stack pointer that are in use.
  Address code_address_mask;               // Clears a return address's signature.
  std::uint64_t perf_register_mask;        // The registers to ask a perf event for.
  std::uint16_t elf_machine;
};
extern const Architecture kArchitecture;

struct ThreadContext {
  Registers registers;
  std::optional<SystemCall> call;  // The system call that the thread is in, if any.

  [[nodiscard]] Address sp() const {
    return registers.get(kArchitecture.stack_pointer).value_or(0);
  }
};

// From the registers as ptrace and core files give them.
ThreadContext context_from(const user_regs_struct& raw);

// The registers within the call instruction, for a thread that has just executed one.
Registers registers_before_call(Registers registers, Memory& memory);

// For a thread in a ptrace stop. If the stop made a system call fail with EINTR, this has the
// kernel run the call again.
std::optional<ThreadContext> read_context_and_restart_call(pid_t tid);

// `values` has one word for each bit of perf_register_mask, from the lowest bit up.
Registers registers_from_perf(std::span<const std::uint64_t> values);

}  // namespace pysample::os
