#include "pysample/native/module.hpp"

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace pysample::native {
namespace {

constexpr std::size_t kMaxProgramHeaders = 256;
constexpr std::size_t kMaxNoteBytes = 4096;
// A module without a build id is identified by this many of its first bytes, which hold the ELF
// headers and the start of the symbol hashes and names.
constexpr std::size_t kHeaderFingerprintBytes = 2048;
constexpr std::uint64_t kLargestPage = 65536;

std::size_t padded(std::size_t size) { return (size + 3) & ~std::size_t{3}; }

void find_build_id(os::Memory& memory, const Elf64_Phdr& notes, Module& module) {
  const std::size_t size = std::min<std::size_t>(notes.p_filesz, kMaxNoteBytes);
  for (std::size_t at = 0; at < size;) {
    const auto note = memory.read<Elf64_Nhdr>(module.bias + notes.p_vaddr + at);
    if (!note) return;
    at += sizeof *note + padded(note->n_namesz);
    if (note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof ELF_NOTE_GNU &&
        note->n_descsz <= kHeaderFingerprintBytes) {
      const Address address = module.bias + notes.p_vaddr + at;
      module.build_id = memory.bytes(address, note->n_descsz);
      module.fingerprint = {address, module.build_id};
      module.fingerprint_offset = notes.p_offset + at;
      return;
    }
    at += padded(note->n_descsz);
  }
}

// Executable segments can differ in their address minus their file offset, so the bias must come
// from the segment that the mapping at `code` belongs to. If several segments fit the mapping, the
// one whose bias agrees with the header's address is taken.
std::optional<Address> bias_of(const std::vector<Elf64_Phdr>& segments, Address header,
                               Address code, std::uint64_t code_offset) {
  std::optional<Address> found;
  std::optional<Address> by_header;
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_LOAD) continue;
    if (!by_header) by_header = header + segment.p_offset - segment.p_vaddr;
    if ((segment.p_flags & PF_X) != 0 && code_offset + kLargestPage > segment.p_offset &&
        code_offset < segment.p_offset + segment.p_filesz && found != by_header) {
      found = code - code_offset + segment.p_offset - segment.p_vaddr;
    }
  }
  return found;
}

}  // namespace

bool Fingerprint::holds_in(os::Memory& memory) const {
  std::array<char, kHeaderFingerprintBytes> now;  // NOLINT(*-member-init): read fills it.
  return bytes.size() <= now.size() && memory.read(address, now.data(), bytes.size()) &&
         std::memcmp(now.data(), bytes.data(), bytes.size()) == 0;
}

const Segment* Module::segment_at(Address address) const {
  const auto found = std::find_if(segments.begin(), segments.end(), [address](const auto& segment) {
    return segment.range.contains(address);
  });
  return found == segments.end() ? nullptr : &*found;
}

bool Module::has_code_at(Address address) const {
  const Segment* segment = segment_at(address);
  return segment != nullptr && segment->executable;
}

std::unique_ptr<Module> read_elf_module(os::Memory& memory, Address header, Address code,
                                        std::uint64_t code_offset) {
  const auto elf = memory.read<Elf64_Ehdr>(header);
  if (!elf || std::memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
      elf->e_ident[EI_CLASS] != ELFCLASS64 || elf->e_phnum > kMaxProgramHeaders) {
    return nullptr;
  }
  const auto headers = memory.array<Elf64_Phdr>(header + elf->e_phoff, elf->e_phnum);
  const auto bias = bias_of(headers, header, code, code_offset);
  if (!bias) return nullptr;

  auto module = std::make_unique<Module>();
  module->bias = *bias;
  module->entry_point = *bias + elf->e_entry;
  module->fingerprint = {header, memory.bytes(header, kHeaderFingerprintBytes)};
  for (const Elf64_Phdr& entry : headers) {
    const Address start = *bias + entry.p_vaddr;
    if (entry.p_type == PT_LOAD) {
      module->segments.push_back({{start, start + entry.p_memsz},
                                  entry.p_filesz,
                                  (entry.p_flags & PF_X) != 0,
                                  (entry.p_flags & PF_W) != 0});
    }
    if (entry.p_type == PT_DYNAMIC) module->dynamic = start;
    if (entry.p_type == PT_GNU_EH_FRAME) module->unwind_index = start;
    if (entry.p_type == PT_NOTE && module->build_id.empty()) find_build_id(memory, entry, *module);
  }
  return module;
}

}  // namespace pysample::native
