#include <array>

#include "instructions.hpp"

namespace pysample::native {
namespace {

constexpr std::uint32_t kReturn = 0xD65F03C0;
constexpr std::uint32_t kBranchTargetMark = 0xD503245F;

std::int64_t sign_extended(std::uint64_t value, int bits) {
  return static_cast<std::int64_t>(value << (64 - bits)) >> (64 - bits);
}

// A stub is `adrp x16, page; ldr x17, [x16, offset]` and a jump, perhaps after bti.
Address through_stub(os::Memory& memory, Address target) {
  const Address start =
      memory.read<std::uint32_t>(target) == kBranchTargetMark ? target + 4 : target;
  const auto code = memory.read<std::array<std::uint32_t, 2>>(start);
  if (!code) return target;
  const auto [page, load] = *code;
  if ((page & 0x9F00001F) != 0x90000010 || (load & 0xFFC003FF) != 0xF9400211) return target;
  const std::int64_t pages = sign_extended((page >> 5 & 0x7FFFF) << 2 | (page >> 29 & 3), 21);
  return memory.pointer((start & ~Address{0xFFF}) + pages * 4096 + Address{load >> 10 & 0xFFF} * 8);
}

}  // namespace

std::optional<Address> call_before(os::Memory& memory, Address return_address) {
  const Address address = return_address - 4;
  const std::uint32_t code = memory.read<std::uint32_t>(address).value_or(0);
  if ((code & 0xFC000000) == 0x94000000) {  // bl
    return through_stub(memory, address + sign_extended(code, 26) * 4);
  }
  if ((code & 0xFEFFF000) == 0xD63F0000) return 0;  // blr, with or without authentication
  return std::nullopt;
}

UnwindRule rule_of_epilogue(os::Memory& memory, Address pc) {
  constexpr std::array<std::uint32_t, 2> kPopFrame{0xA8C17BFD, kReturn};  // ldp x29, x30, [sp], 16
  constexpr std::array<std::uint32_t, 2> kSignalReturn{0xD2801168, 0xD4000001};  // rt_sigreturn
  constexpr std::uint8_t kSp = 31;
  const auto code = memory.read<std::array<std::uint32_t, 2>>(pc);
  if (code == kPopFrame)
    return {UnwindRule::Kind::Call, {kSp, 0, 16}, {kSp, 1, 8}, {kSp, 1, 0}, {}};
  if (code != kSignalReturn) return {};
  // The kernel has saved x0 to x30, sp and pc, after a siginfo_t and the start of a ucontext_t.
  const auto saved = [](std::int32_t index) {
    constexpr std::int32_t kFirstRegister = 312;
    return Recipe{kSp, 1, kFirstRegister + 8 * index};
  };
  return {UnwindRule::Kind::Signal, saved(kSp), saved(kSp + 1), saved(29), saved(30)};
}

// GCC keeps the frame record below the locals.
std::uint32_t size_of_locals(os::Memory& /*memory*/, Range /*prologue*/) { return 0; }

// A function saves its return address anywhere in its frame.
std::optional<Address> caller_sp_for_slot(Address /*slot*/) { return std::nullopt; }

// Generated code is not followed on this architecture, so the native stack is cut there.
Instruction decode_instruction(std::string_view /*code*/) { return {}; }

}  // namespace pysample::native
