// Builds ELF images with just enough in them to be identified, unwound through and named.
#pragma once

#include <elf.h>

#include <array>
#include <cstring>
#include <string>
#include <utility>
#include <vector>

#include "pysample/os/registers.hpp"

namespace pysample::fake {

using os::Address;

template <typename... Values>
std::string bytes_of(const Values&... values) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&values), sizeof values), ...);
  return bytes;
}

// A shared library. Its functions are made of calls through a register, and each keeps a frame of
// one size with the return address in its highest word. A thread begins in the one called "start".
struct Elf {
  // Where each part lies, both in the file and from the address at which it is loaded.
  static constexpr Address kNote = 0x200, kUnwindIndex = 0x300, kUnwindEntries = 0x400,
                           kSectionHeaders = 0x800, kSymbols = 0xA00, kNames = 0xD00,
                           kCode = 0x1000, kData = 0x2000, kSize = 0x3000;
  static constexpr Address kFunctionBytes = 64;

  std::string build_id;                // Up to 64 bytes.
  std::vector<std::string> functions;  // Up to 16.
  std::uint8_t frame_bytes = 16;       // A multiple of 16, below 128.
  std::string variable = "variable";   // A local symbol at kData.
  std::string data_section = ".data";  // The name of the section at kData.

  // A JIT compiler passes `load_address`, which is then filled into the section headers.
  [[nodiscard]] std::string image(Address load_address = 0) const {
    std::string file(kSize, '\0');
    const auto put = [&file](Address offset, const std::string& bytes) {
      file.replace(offset, bytes.size(), bytes);
    };
    const std::string note =
        bytes_of(Elf64_Nhdr{sizeof ELF_NOTE_GNU, static_cast<Elf64_Word>(build_id.size()),
                            NT_GNU_BUILD_ID},
                 ELF_NOTE_GNU) +
        build_id;
    const auto [index, entries] = unwind_tables();
    const std::array<Elf64_Phdr, kSegments> segments{{
        {PT_LOAD, PF_R, 0, 0, 0, kCode, kCode},
        {PT_LOAD, PF_R | PF_X, kCode, kCode, 0, kData - kCode, kData - kCode},
        {PT_NOTE, PF_R, kNote, kNote, 0, note.size(), note.size()},
        {PT_GNU_EH_FRAME, PF_R, kUnwindIndex, kUnwindIndex, 0, index.size(), index.size()},
    }};
    put(0, bytes_of(header(load_address != 0 ? ET_REL : ET_DYN), segments));
    put(kNote, note);
    put(kUnwindIndex, index);
    put(kUnwindEntries, entries);
    for (Address at = 0; at < functions.size() * kFunctionBytes; at += kCall.size())
      put(kCode + at, bytes_of(kCall));

    std::string names(1, '\0');
    const auto add_name = [&names](const std::string& name) {
      const auto offset = static_cast<Elf64_Word>(names.size());
      names += name + '\0';
      return offset;
    };
    // The symbols of a relocatable object count from their section.
    const Address code = load_address != 0 ? 0 : kCode;
    std::string symbols =
        bytes_of(Elf64_Sym{}, Elf64_Sym{add_name(variable), STT_OBJECT, 0, kDataSection, kData, 0});
    for (std::size_t number = 0; number < functions.size(); ++number) {
      symbols += bytes_of(Elf64_Sym{add_name(functions[number]), STT_FUNC, 0, kCodeSection,
                                    code + number * kFunctionBytes, kFunctionBytes});
    }
    const auto section = [&](const std::string& name, Elf64_Word type, Elf64_Xword flags,
                             Address offset, std::size_t size) {
      return Elf64_Shdr{add_name(name), type, flags,        load_address + offset,
                        offset,         size, kNamesSection};
    };
    const std::array<Elf64_Shdr, kSections> sections{{
        {},
        section(".text", SHT_PROGBITS, SHF_EXECINSTR, kCode, functions.size() * kFunctionBytes),
        section(data_section, SHT_PROGBITS, SHF_WRITE, kData, kSize - kData),
        section(".strtab", SHT_STRTAB, 0, kNames, kCode - kNames),
        section(".symtab", SHT_SYMTAB, 0, kSymbols, symbols.size()),
        section(".eh_frame", SHT_PROGBITS, 0, kUnwindEntries, entries.size()),
    }};
    put(kSectionHeaders, bytes_of(sections));
    put(kSymbols, symbols);
    put(kNames, names);
    return file;
  }

 private:
  static constexpr Elf64_Half kSegments = 4;
  static constexpr Elf64_Half kCodeSection = 1, kDataSection = 2, kNamesSection = 3, kSections = 6;
#ifdef __aarch64__
  static constexpr std::array<std::uint8_t, 4> kCall{0x00, 0x00, 0x3F, 0xD6};  // blr x0
  static constexpr char kReturnAddressColumn = 30;
#else
  static constexpr std::array<std::uint8_t, 4> kCall{0x90, 0x90, 0xFF,
                                                     0xD0};  // nop; nop; call *%rax
  static constexpr char kReturnAddressColumn = 16;
#endif

  static Elf64_Ehdr header(Elf64_Half type) {
    return {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
            .e_type = type,
            .e_version = EV_CURRENT,
            .e_phoff = sizeof(Elf64_Ehdr),
            .e_shoff = kSectionHeaders,
            .e_ehsize = sizeof(Elf64_Ehdr),
            .e_phentsize = sizeof(Elf64_Phdr),
            .e_phnum = kSegments,
            .e_shentsize = sizeof(Elf64_Shdr),
            .e_shnum = kSections,
            .e_shstrndx = kNamesSection};
  }

  // The contents of .eh_frame_hdr and of .eh_frame.
  [[nodiscard]] std::pair<std::string, std::string> unwind_tables() const {
    constexpr char kRelativeInt32 = 0x1B, kUnsignedInt32 = 0x03, kInt32FromIndex = 0x3B;
    constexpr char kDefineFrame = 0x0C, kUndefined = 0x07, kMinusEight = 0x78;
    constexpr char kReturnAddressSavedAt = static_cast<char>(0x80 | kReturnAddressColumn);
    const auto int32 = [](Address value) { return bytes_of(static_cast<std::uint32_t>(value)); };
    const auto record = [&](std::string body) {
      body.resize((body.size() + 3) / 4 * 4);
      return int32(body.size()) + body;
    };
    // The common entry: version 1, augmentation "zR", the alignments, and the rule for a frame.
    std::string entries = record(
        int32(0) +
        std::string{1, 'z', 'R', 0, 1, kMinusEight, kReturnAddressColumn, 1, kRelativeInt32} +
        std::string{kDefineFrame, static_cast<char>(os::kArchitecture.stack_pointer),
                    static_cast<char>(frame_bytes), kReturnAddressSavedAt, 1});
    std::string index = std::string{1, kRelativeInt32, kUnsignedInt32, kInt32FromIndex} +
                        int32(kUnwindEntries - kUnwindIndex - 4) + int32(functions.size());
    for (std::size_t number = 0; number < functions.size(); ++number) {
      const Address function = kCode + number * kFunctionBytes;
      const Address entry = kUnwindEntries + entries.size();
      index += int32(function - kUnwindIndex) + int32(entry - kUnwindIndex);
      // The way back to the common entry, the code that is covered, and no augmentation data.
      std::string body =
          int32(entries.size() + 4) + int32(function - entry - 8) + int32(kFunctionBytes) + '\0';
      if (functions[number] == "start") body += {kUndefined, kReturnAddressColumn};
      entries += record(body);
    }
    return {index, entries + int32(0)};
  }
};

}  // namespace pysample::fake
