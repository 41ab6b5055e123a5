// Unwinding through generated code, by reading its way to the return.
#include "return_path.hpp"

#include <random>
#include <sstream>

#include "catch.hpp"
#include "instructions.hpp"
#include "sampled_process.hpp"

#ifdef __x86_64__

using namespace pysample;

namespace {

constexpr os::Address kGenerated = 0x40'0000;
constexpr std::uint8_t kRbx = 3, kRbp = 6, kRsp = 7;

std::string machine_code(const std::string& hex) {
  std::istringstream words(hex);
  std::string bytes;
  for (unsigned byte = 0; words >> std::hex >> byte;) bytes += static_cast<char>(byte);
  return bytes;
}

native::UnwindRule rule_of(const std::string& hex) {
  fake::Memory memory;
  memory.write(kGenerated, machine_code(hex + " cc"));
  return native::find_return_path(memory, kGenerated).rule;
}

// Where the return address lies above the stack pointer, or -1 if there is no rule.
int return_slot(const std::string& hex) {
  const native::UnwindRule rule = rule_of(hex);
  if (rule.kind == native::UnwindRule::Kind::Missing) return -1;
  REQUIRE(rule.pc == native::Recipe{kRsp, 1, rule.sp.offset - 8});
  return rule.pc.offset;
}

}  // namespace

TEST_CASE("Instructions have their lengths, and a part of one is not decoded") {
  for (const char* hex : {
           "90",                                // nop
           "48 b8 c3 c3 c3 c3 c3 c3 c3 c3",     // movabs $long,%rax
           "66 b8 01 00",                       // mov $1,%ax
           "66 2e 0f 1f 84 00 00 00 00 00",     // nopw %cs:0(%rax,%rax)
           "48 8b 05 01 02 03 04",              // mov long(%rip),%rax
           "8b 04 25 01 02 03 04",              // mov long,%eax
           "f7 40 08 01 02 03 04",              // testl $long,8(%rax)
           "f7 d8",                             // neg %eax
           "66 0f 3a 0f c1 08",                 // palignr
           "66 0f 38 00 c1",                    // pshufb
           "c5 f8 77",                          // vzeroupper
           "c5 fc c6 c1 1b",                    // vshufps
           "c4 e2 7d b8 44 24 20",              // vfmadd231ps 32(%rsp),%ymm0,%ymm0
           "62 f2 7d 48 b8 84 18 01 02 03 04",  // vfmadd231ps long(%rax,%rbx),%zmm0,%zmm0
           "62 f3 7d 48 25 c1 ff",              // vpternlogd
           "62 f1 7c 48 78 c1",                 // vcvttps2udq
       }) {
    const std::string code = machine_code(hex);
    INFO(hex);
    CHECK(native::decode_instruction(code + "\x01\x02\x03\x04").length == code.size());
    CHECK(native::decode_instruction(code.substr(0, code.size() - 1)).length == 0);
  }
}

TEST_CASE("The epilogue tells where the return address and the saved registers lie") {
  // add $0x100,%rsp; pop %r12; pop %rbp; pop %rbx; vzeroupper; ret
  const std::string epilogue = "48 81 c4 00 01 00 00 41 5c 5d 5b c5 f8 77 c3";
  CHECK(return_slot(epilogue) == 0x118);
  CHECK(rule_of(epilogue).frame_pointer == native::Recipe{kRsp, 1, 0x108});
  CHECK(rule_of(epilogue).second_base == native::Recipe{kRsp, 1, 0x110});
  CHECK(return_slot("58 " + epilogue) == 0x120);              // A word was pushed for a while.
  CHECK(return_slot("b8 c3 00 00 00 " + epilogue) == 0x118);  // The byte of `ret`, as a number.

  // push %rbx; push %rbp; push %r12; sub $0x100,%rsp; xor %rbp,%rbp
  const std::string whole = "53 55 41 54 48 81 ec 00 01 00 00 48 31 ed " + epilogue;
  CHECK(return_slot(whole) == 0);
  CHECK(rule_of(whole).frame_pointer == native::Recipe{kRbp});
  CHECK(rule_of(whole).second_base == native::Recipe{kRbx});
}

TEST_CASE("A realigned frame is left by way of the old stack pointer") {
  CHECK(rule_of("c9 c3").sp == native::Recipe{kRbp, 0, 16});           // leave
  CHECK(rule_of("48 89 dc 5b c3").pc == native::Recipe{kRbx, 1, 8});   // mov %rbx,%rsp
  CHECK(rule_of("48 8d 65 f8 c3").pc == native::Recipe{kRbp, 1, -8});  // lea -8(%rbp),%rsp
  CHECK(rule_of("48 8b 64 24 78 5b c3").pc == native::Recipe{kRsp, 2, 0x78, 8});
  CHECK(return_slot("55 48 89 e5 48 83 e4 c0 c9 c3") == 0);  // With `and $-64,%rsp` inside.
  CHECK(return_slot("48 83 e4 c0 c3") == -1);
  CHECK(return_slot("48 01 c4 c3") == -1);  // add %rax,%rsp
  CHECK(return_slot("4c 89 fc c3") == -1);  // mov %r15,%rsp
}

TEST_CASE("Any way to a return will do, but a guess will not") {
  CHECK(return_slot("90 75 fd 5b c3") == 8);        // A loop.
  CHECK(return_slot("eb 01 c3 5b c3") == 8);        // A jump over other code.
  CHECK(return_slot("74 02 5b c3 0f 0b") == 8);     // The branch leads to a trap.
  CHECK(return_slot("74 02 5b c3 ff d0 c3") == 8);  // The call may never return.
  CHECK(return_slot("ff d0 5b c3") == 8);
  CHECK(return_slot("eb fe c3") == -1);  // An endless loop.
  CHECK(return_slot("5b ff e0") == 8);   // A tail call, which counts only without a return.
  CHECK(return_slot("74 02 5b c3 ff e0") == 8);
  CHECK(return_slot("48 01 c8 ff e0") == -1);  // Two forms of `switch`.
  CHECK(return_slot("ff 24 c1") == -1);
}

TEST_CASE("Reading garbage as code ends") {
  std::mt19937 random(5);
  fake::Memory memory;
  std::string garbage(8192, '\0');
  for (char& byte : garbage) byte = static_cast<char>(random());
  memory.write(kGenerated, garbage);
  for (os::Address pc = kGenerated; pc < kGenerated + garbage.size(); pc += 7) {
    const native::ReturnPath path = native::find_return_path(memory, pc);
    REQUIRE(path.end <= kGenerated + garbage.size());
  }
}

TEST_CASE_METHOD(fake::SampledProcess, "Generated code that is replaced gets a new rule") {
  space.map({.range = {kGenerated, kGenerated + 4096}, .executable = true});
  const fake::Call caller = load("solver", kHere).call("solver");
  const auto sample_kernel = [&](const std::string& epilogue, std::uint8_t frame_bytes) {
    space.memory().write(kGenerated, std::string(200, '\x90') + machine_code(epilogue));
    return sample({{kGenerated, kGenerated, frame_bytes}, caller});
  };
  const Names whole{"[jit]:", "libsolver.so:solver"};
  CHECK(sample_kernel("48 83 c4 18 c3", 32) == whole);
  CHECK(sample_kernel("48 83 c4 28 c3", 48) == whole);
  // The word that the code would return to does not follow a call.
  CHECK(sample_kernel("48 83 c4 08 c3", 48) == Names{"[jit]:", "cut"});
}

#endif
