#include <array>
#include <cstring>
#include <string_view>

#include "instructions.hpp"
#include "pysample/os/registers.hpp"

namespace pysample::native {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kLongestCall = 7;

Address displaced(Address end_of_instruction, const void* displacement) {
  std::int32_t value = 0;
  std::memcpy(&value, displacement, sizeof value);
  return end_of_instruction + value;
}

// A stub is `jmp *slot(%rip)`, perhaps after endbr64 and a bnd prefix.
Address through_stub(os::Memory& memory, Address target) {
  constexpr std::size_t kJumpBytes = 6;
  constexpr std::size_t kLongestStub = 4 + 1 + kJumpBytes;  // endbr64, bnd and the jump.
  const std::string bytes = memory.bytes(target, kLongestStub);
  std::string_view code = bytes;
  for (const auto prefix : {"\xF3\x0F\x1E\xFA"sv, "\xF2"sv}) {
    if (code.starts_with(prefix)) code.remove_prefix(prefix.size());
  }
  if (code.size() < kJumpBytes || !code.starts_with("\xFF\x25")) return target;
  return memory.pointer(displaced(target + (bytes.size() - code.size()) + kJumpBytes, &code[2]));
}

// The length of `call *operand`, from the ModRM and SIB bytes after the opcode 0xFF. 0 if those
// bytes encode another instruction.
std::size_t indirect_call_length(std::uint8_t modrm, std::uint8_t sib) {
  const unsigned mode = modrm >> 6U;
  const unsigned operand = modrm & 7U;
  if ((modrm >> 3U & 7U) != 2) return 0;
  if (mode == 3) return 2;
  const bool has_sib = operand == 4;
  const bool long_offset = mode == 2 || (mode == 0 && (has_sib ? sib & 7U : operand) == 5);
  return 2 + (has_sib ? 1 : 0) + (long_offset ? 4 : mode);
}

}  // namespace

std::optional<Address> call_before(os::Memory& memory, Address return_address) {
  std::array<std::uint8_t, kLongestCall + 1> code{};
  if (!memory.read(return_address - kLongestCall, code.data(), kLongestCall)) return std::nullopt;
  const std::uint8_t* end = &code[kLongestCall];
  const Address operand = displaced(return_address, end - 4);
  // Bytes of other instructions can look like a direct call, but rarely to an address that exists.
  if (end[-5] == 0xE8 && memory.read<char>(operand)) return through_stub(memory, operand);
  // call *slot(%rip), as -fno-plt calls other libraries.
  if (end[-6] == 0xFF && end[-5] == 0x15) return memory.pointer(operand);
  for (std::size_t length = 2; length <= kLongestCall; ++length) {
    const std::uint8_t* start = end - length;
    if (start[0] == 0xFF && indirect_call_length(start[1], start[2]) == length) return 0;
  }
  return std::nullopt;
}

UnwindRule rule_of_epilogue(os::Memory& memory, Address pc) {
  const auto sp = static_cast<std::uint8_t>(os::kArchitecture.stack_pointer);
  const auto fp = static_cast<std::uint8_t>(os::kArchitecture.frame_pointer);
  const Recipe same_base{static_cast<std::uint8_t>(os::kArchitecture.second_base)};
  constexpr std::size_t kLongestEpilogue = 5;  // Of the two that are recognised below.
  const std::string code = memory.bytes(pc, kLongestEpilogue);
  if (code.starts_with("\x48\x83\xC4\x08\xC3")) {  // add $8,%rsp; ret
    return {UnwindRule::Kind::Call, {sp, 0, 16}, {sp, 1, 8}, {fp}, same_base};
  }
  if (code.starts_with("\x5D\xC3")) {  // pop %rbp; ret
    return {UnwindRule::Kind::Call, {sp, 0, 16}, {sp, 1, 8}, {sp, 1, 0}, same_base};
  }
  return {};
}

std::uint32_t size_of_locals(os::Memory& memory, Range prologue) {
  constexpr std::size_t kPrologueBytes = 96;
  const std::string code = memory.bytes(prologue.start, std::min(prologue.size(), kPrologueBytes));
  const std::size_t small = code.find("\x48\x83\xEC");  // sub $byte,%rsp
  const std::size_t large = code.find("\x48\x81\xEC");  // sub $long,%rsp
  const std::size_t first = std::min(small, large);
  std::uint32_t size = 0;
  if (first != std::string::npos) {
    code.copy(reinterpret_cast<char*>(&size), first == small ? 1 : sizeof size, first + 3);
  }
  return size;
}

std::optional<Address> caller_sp_for_slot(Address slot) { return slot + sizeof(Address); }

}  // namespace pysample::native
