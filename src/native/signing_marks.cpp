#include "signing_marks.hpp"

#include <dwarf.h>

#include <algorithm>
#include <string_view>

namespace pysample::native {
namespace {

// The entry of the largest function that was seen, CPython's eval loop, has a few kilobytes.
constexpr std::uint32_t kMaxEntryBytes = std::uint32_t{1} << 20;
constexpr std::uint8_t kNegateSigning = 0x2D, kNegateSigningWithPc = 0x2C;
// The three most common instructions keep an operand in their low six bits.
constexpr std::uint8_t kShortOpcodeBits = 0xC0;

// The bytes of an entry after its length. Reading past their end gives zeros.
class EntryBytes {
 public:
  EntryBytes(os::Memory& memory, Address entry)
      : start_(entry + sizeof(std::uint32_t)),
        bytes_(memory.bytes(
            start_, std::min(memory.read<std::uint32_t>(entry).value_or(0), kMaxEntryBytes))) {}

  [[nodiscard]] bool has_more() const { return at_ < bytes_.size(); }
  [[nodiscard]] Address address() const { return start_ + at_; }
  void skip(std::uint64_t count) { at_ += std::min<std::uint64_t>(count, bytes_.size() - at_); }
  std::uint8_t byte() { return has_more() ? static_cast<std::uint8_t>(bytes_[at_++]) : 0; }

  // In LEB128. A signed number has the same length, which is all that matters of it here.
  std::uint64_t number() {
    std::uint64_t value = 0;
    for (unsigned shift = 0;; shift += 7) {
      const std::uint8_t part = byte();
      if (shift < 64) value |= std::uint64_t{part & 0x7FU} << shift;
      if (part < 0x80) return value;
    }
  }

  void skip_pointer(std::uint8_t encoding) {
    const unsigned format = encoding & 7U;
    if (format == DW_EH_PE_uleb128) {
      number();
    } else {
      skip(format == DW_EH_PE_absptr ? sizeof(Address) : std::size_t{1} << (format - 1));
    }
  }

 private:
  Address start_;
  std::string bytes_;
  std::size_t at_ = 0;
};

struct EntryFormat {
  bool has_augmentation = false;
  std::uint8_t pointer_encoding = DW_EH_PE_absptr;
};

// From the common entry, which the entries of many functions share.
EntryFormat read_entry_format(EntryBytes common) {
  common.skip(sizeof(std::uint32_t) + 1);  // Its id and its version.
  std::string augmentation;
  while (const std::uint8_t letter = common.byte()) augmentation += static_cast<char>(letter);
  EntryFormat format{augmentation.starts_with('z')};
  // Two alignment factors, the return address's register, and the size of the augmentation.
  for (int field = 0; field < 4; ++field) common.number();
  for (const char letter : augmentation) {
    if (letter == 'R') format.pointer_encoding = common.byte();
    if (letter == 'L') common.byte();
    if (letter == 'P') common.skip_pointer(common.byte());
  }
  return format;
}

// A letter for each operand: a number, a block, a pointer, or a digit for that many bytes.
std::string_view operands_of(std::uint8_t opcode) {
  if ((opcode & kShortOpcodeBits) != 0)
    return (opcode & kShortOpcodeBits) == DW_CFA_offset ? "n" : "";
  switch (opcode) {
    case DW_CFA_set_loc:
      return "p";
    case DW_CFA_advance_loc1:
      return "1";
    case DW_CFA_advance_loc2:
      return "2";
    case DW_CFA_advance_loc4:
      return "4";
    case DW_CFA_restore_extended:
    case DW_CFA_undefined:
    case DW_CFA_same_value:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
    case DW_CFA_GNU_args_size:
      return "n";
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
    case DW_CFA_register:
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
    case DW_CFA_GNU_negative_offset_extended:
      return "nn";
    case DW_CFA_def_cfa_expression:
      return "b";
    case DW_CFA_expression:
    case DW_CFA_val_expression:
      return "nb";
    default:
      return "";
  }
}

}  // namespace

std::vector<Address> find_signing_marks(os::Memory& memory, Address entry) {
  EntryBytes bytes(memory, entry);
  const Address common = bytes.address() - memory.read<std::uint32_t>(bytes.address()).value_or(0);
  const EntryFormat format = read_entry_format({memory, common});
  bytes.skip(sizeof(std::uint32_t));
  bytes.skip_pointer(format.pointer_encoding);  // The function's start,
  bytes.skip_pointer(format.pointer_encoding);  // and its size.
  if (format.has_augmentation) bytes.skip(bytes.number());

  std::vector<Address> marks;
  while (bytes.has_more()) {
    const Address address = bytes.address();
    const std::uint8_t opcode = bytes.byte();
    if (opcode == kNegateSigning || opcode == kNegateSigningWithPc) marks.push_back(address);
    for (const char operand : operands_of(opcode)) {
      if (operand == 'p') {
        bytes.skip_pointer(format.pointer_encoding);
      } else if (operand == 'n') {
        bytes.number();
      } else {
        bytes.skip(operand == 'b' ? bytes.number() : operand - '0');
      }
    }
  }
  return marks;
}

}  // namespace pysample::native
