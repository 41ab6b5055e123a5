// Finds the length of any x86-64 instruction, and the effect of those that shape a stack frame.
#include <array>

#include "instructions.hpp"

namespace pysample::native {
namespace {

// What follows each opcode, in rows of 16 opcodes:
//   .  nothing              m  a ModRM operand             x  not valid in a program, or a trap
//   b  one byte             B  ModRM and one byte
//   z  two or four bytes    Z  ModRM and two or four bytes
//   v  two, four or eight bytes, by the operand's size     a  an address
//   t  ModRM, and an immediate only if the instruction is `test`
constexpr std::string_view kOneByteOpcodes =
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "mmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx"
    "................"
    "xxxmxxxxzZbBxxxx"
    "bbbbbbbbbbbbbbbb"
    "BZxBmmmmmmmmmmmm"
    "..........x....."
    "aaaa....bz......"
    "bbbbbbbbvvvvvvvv"
    "BBx.xxBZx.xxxxxx"
    "mmmmxxx.mmmmmmmm"
    "bbbbxxxxzzxbxxxx"
    "xxxxx.tt..xx..mm";
// The same for the opcodes after the byte 0x0F.
constexpr std::string_view kTwoByteOpcodes =
    "mmmmx.xxxxxxxmxx"
    "mmmmmmmmmmmmmmmm"
    "xxxxxxxxmmmmmmmm"
    "x.x.xxxxxxxxxxxx"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "BBBBmmm.xxxxmmmm"
    "zzzzzzzzzzzzzzzz"
    "mmmmmmmmmmmmmmmm"
    "xx.mBmxxxxxmBmmm"
    "mmmmmmmmmxBmmmmm"
    "mmBmBBBm........"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmm"
    "mmmmmmmmmmmmmmmx";
constexpr std::string_view kLegacyPrefixes = "\x26\x2E\x36\x3E\x64\x65\x66\x67\xF0\xF2\xF3";
// The DWARF numbers of the registers, in the order of their numbers in machine code.
constexpr std::array<std::uint8_t, 16> kDwarfNumbers{0, 2, 1,  3,  7,  6,  4,  5,
                                                     8, 9, 10, 11, 12, 13, 14, 15};

class Decoder {
 public:
  explicit Decoder(std::string_view code) : code_(code.substr(0, kMaxInstructionBytes)) {}

  Instruction decode() {
    read_opcode();
    if (!read_operands() || length_ > code_.size()) return {};
    Instruction instruction = effect();
    instruction.length = static_cast<std::uint8_t>(length_);
    return instruction;
  }

 private:
  using Kind = Instruction::Kind;
  static constexpr std::uint8_t kNone = Recipe::kUnknown;

  // Bytes beyond the end read as zeros, and decode() then rejects the instruction.
  unsigned next_byte() {
    return ++length_ <= code_.size() ? static_cast<std::uint8_t>(code_[length_ - 1]) : 0;
  }

  std::int32_t next_number(unsigned bytes) {
    std::uint64_t value = 0;
    for (unsigned i = 0; i < bytes; ++i) value |= std::uint64_t{next_byte()} << (8 * i);
    return bytes == 1 ? static_cast<std::int8_t>(value) : static_cast<std::int32_t>(value);
  }

  void read_opcode() {
    for (opcode_ = next_byte();
         kLegacyPrefixes.find(static_cast<char>(opcode_)) != std::string_view::npos;
         opcode_ = next_byte()) {
      has_short_operand_ = has_short_operand_ || opcode_ == 0x66;
      has_short_address_ = has_short_address_ || opcode_ == 0x67;
    }
    if ((opcode_ & 0xF0U) == 0x40) {
      rex_ = opcode_;
      opcode_ = next_byte();
    }
    if (opcode_ == 0x0F) {
      map_ = 1;
      opcode_ = next_byte();
      if (opcode_ != 0x38 && opcode_ != 0x3A) return;
      map_ = opcode_ == 0x38 ? 2 : 3;
    } else if (opcode_ == 0xC5 || opcode_ == 0xC4 || opcode_ == 0x62) {  // VEX or EVEX
      is_vector_ = true;
      const unsigned first = next_byte();
      map_ = opcode_ == 0xC5 ? 1 : first & (opcode_ == 0xC4 ? 0x1FU : 7U);
      if (opcode_ != 0xC5) length_ += opcode_ == 0xC4 ? 1 : 2;
    } else {
      return;
    }
    opcode_ = next_byte();
  }

  [[nodiscard]] char operand_form() const {
    if (map_ == 0) return is_vector_ ? 'x' : kOneByteOpcodes[opcode_];
    if (map_ == 1) {
      const char form = kTwoByteOpcodes[opcode_];
      return !is_vector_ || form == 'B' || form == '.' ? form : 'm';
    }
    if (map_ == 3) return 'B';
    return map_ == 2 || map_ == 5 || map_ == 6 ? 'm' : 'x';
  }

  bool read_operands() {
    const char form = operand_form();
    if (form == 'x') return false;
    if (form == 'm' || form == 'B' || form == 'Z' || form == 't') read_modrm();
    const unsigned word = has_short_operand_ && !is_wide() ? 2 : 4;
    unsigned bytes = 0;
    if (form == 'b' || form == 'B') bytes = 1;
    if (form == 'z' || form == 'Z') bytes = word;
    if (form == 'v') bytes = is_wide() ? 8 : word;
    if (form == 'a') bytes = has_short_address_ ? 4 : 8;
    if (form == 't' && extension_ < 2) bytes = opcode_ == 0xF6 ? 1 : word;
    immediate_ = next_number(bytes);
    return true;
  }

  void read_modrm() {
    const unsigned modrm = next_byte();
    const unsigned mode = modrm >> 6U;
    unsigned base = modrm & 7U;
    extension_ = modrm >> 3U & 7U;
    is_memory_ = mode != 3;
    if (is_memory_ && base == 4) {
      const unsigned sib = next_byte();
      is_indexed_ = (sib >> 3U & 7U) != 4 || (rex_ & 2U) != 0;
      base = sib & 7U;
    }
    const bool has_no_base = mode == 0 && base == 5;
    if (!has_no_base && !is_indexed_) base_ = low_register(base);
    if (is_memory_) displacement_ = next_number(mode == 2 || has_no_base ? 4 : mode);
  }

  [[nodiscard]] bool is_wide() const { return (rex_ & 8U) != 0; }
  [[nodiscard]] std::uint8_t low_register(unsigned bits) const {
    return kDwarfNumbers[(bits & 7U) | (rex_ & 1U) << 3U];
  }
  // The register in the middle field of ModRM.
  [[nodiscard]] std::uint8_t middle_register() const {
    return kDwarfNumbers[extension_ | (rex_ & 4U) << 1U];
  }

  [[nodiscard]] Instruction effect() const {
    if (map_ == 1 && !is_vector_ && (opcode_ & 0xF0U) == 0x80)
      return {.kind = Kind::Branch, .offset = immediate_};
    if (map_ != 0) return {Kind::Other};
    if ((opcode_ & 0xF0U) == 0x70 || (opcode_ & 0xFCU) == 0xE0)
      return {.kind = Kind::Branch, .offset = immediate_};
    if ((opcode_ & 0xF8U) == 0x50) return {.kind = Kind::Push, .source = low_register(opcode_)};
    if ((opcode_ & 0xF8U) == 0x58) return {.kind = Kind::Pop, .target = low_register(opcode_)};
    switch (opcode_) {
      case 0x68:
      case 0x6A:
      case 0x9C:
        return {Kind::Push};
      case 0x8F:  // With another extension, this is the prefix of AMD's XOP instructions.
        return {extension_ == 0 ? Kind::Pop : Kind::Stop};
      case 0x9D:
        return {Kind::Pop};
      case 0xC3:
        return {Kind::Return};
      case 0xC9:
        return {Kind::Leave};
      case 0xE8:
        return {Kind::Call};
      case 0xE9:
      case 0xEB:
        return {.kind = Kind::Jump, .offset = immediate_};
      case 0xFF:
        if (extension_ < 2) return {Kind::Other};
        if (extension_ == 2) return {Kind::Call};
        if (extension_ == 4 && !is_indexed_) return {Kind::IndirectJump};
        return {extension_ == 6 ? Kind::Push : Kind::Stop};
      default:
        return is_wide() ? effect_on_whole_register() : Instruction{Kind::Other};
    }
  }

  [[nodiscard]] Instruction effect_on_whole_register() const {
    constexpr unsigned kAdd = 0, kSubtract = 5, kCompare = 7;
    const std::uint8_t middle = middle_register();
    if (opcode_ == 0x8D) return {Kind::Move, 0, middle, base_, displacement_};  // lea
    if (opcode_ == 0x8B)
      return {is_memory_ ? Kind::Load : Kind::Move, 0, middle, base_, displacement_};
    if (opcode_ == 0x89)
      return {is_memory_ ? Kind::Store : Kind::Move, 0, base_, middle, displacement_};
    if (opcode_ == 0x81 || opcode_ == 0x83) {
      if (is_memory_ || extension_ == kCompare) return {Kind::Other};
      if (extension_ == kAdd) return {Kind::Move, 0, base_, base_, immediate_};
      if (extension_ == kSubtract && immediate_ != INT32_MIN)
        return {Kind::Move, 0, base_, base_, -immediate_};
      return {Kind::Move, 0, base_, kNone};
    }
    // The arithmetic opcodes below those of `cmp`. Bit 1 tells which operand gets the result.
    if (opcode_ < 0x38 && (opcode_ & 5U) == 1) {
      const std::uint8_t other = is_memory_ ? kNone : base_;
      return {opcode_ < 8 ? Kind::AddRegisters : Kind::Move, 0,
              (opcode_ & 2U) != 0 ? middle : other, kNone};
    }
    return {opcode_ == 0x87 && !is_memory_ && (base_ == kSp || middle == kSp) ? Kind::Stop
                                                                              : Kind::Other};
  }

  static constexpr std::uint8_t kSp = kDwarfNumbers[4];

  std::string_view code_;
  std::size_t length_ = 0;
  bool has_short_operand_ = false, has_short_address_ = false, is_vector_ = false;
  unsigned rex_ = 0, map_ = 0, opcode_ = 0;
  unsigned extension_ = 0;  // The middle field of ModRM: a register, or more of the opcode.
  bool is_memory_ = false, is_indexed_ = false;
  std::uint8_t base_ = kNone;  // The operand's register, or the only register in its address.
  std::int32_t displacement_ = 0, immediate_ = 0;
};

}  // namespace

Instruction decode_instruction(std::string_view code) { return Decoder(code).decode(); }

}  // namespace pysample::native
