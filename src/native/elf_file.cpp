#include "pysample/native/elf_file.hpp"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <gelf.h>
#include <lzma.h>
#include <zlib.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "pysample/os/descriptor_budget.hpp"

namespace pysample::native {
namespace {

constexpr std::size_t kSymbolsPerBlock = 2048;
constexpr std::size_t kBlockBytes = std::size_t{256} << 10;
constexpr std::size_t kUsualNameBytes = 256;
constexpr std::size_t kMaxNameBytes = 16384;
// The largest libraries, such as PyTorch's, have about half of this.
constexpr std::uint64_t kMaxKeptNameBytes = std::uint64_t{256} << 20;
constexpr std::string_view kDebugRoot = "/usr/lib/debug";

std::string build_id_path(const std::string& build_id) {
  std::string hex;
  for (const char byte : build_id) hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return fmt::format("{}/.build-id/{}/{}.debug", kDebugRoot, hex.substr(0, 2), hex.substr(2));
}

// The result is empty if the stream is damaged or holds more than `most` bytes.
std::string unpack_xz(const std::string& packed, std::size_t most) {
  // The strongest preset, xz -9, needs 65 MB to unpack.
  std::uint64_t decoder_bytes = std::uint64_t{80} << 20;
  // Pages that are never written cost nothing, so the size need not be known beforehand.
  const std::unique_ptr<void, decltype(&std::free)> buffer(std::malloc(most), std::free);
  std::size_t consumed = 0;
  std::size_t size = 0;
  if (!buffer || lzma_stream_buffer_decode(
                     &decoder_bytes, 0, nullptr,
                     reinterpret_cast<const std::uint8_t*>(packed.data()), &consumed, packed.size(),
                     static_cast<std::uint8_t*>(buffer.get()), &size, most) != LZMA_OK) {
    return {};
  }
  return {static_cast<const char*>(buffer.get()), size};
}

}  // namespace

ElfFile::ElfFile(os::FileDescriptor file, std::string image)
    : file_(std::move(file)), image_(std::move(image)) {
  static const unsigned library_version = elf_version(EV_CURRENT);
  if (library_version == EV_NONE) return;
  elf_ = file_ ? elf_begin(file_.get(), ELF_C_READ, nullptr)
               : elf_memory(image_.data(), image_.size());
  GElf_Ehdr header;
  std::size_t names = 0;
  if (gelf_getclass(elf_) != ELFCLASS64 || gelf_getehdr(elf_, &header) == nullptr ||
      elf_getshdrstrndx(elf_, &names) != 0) {
    return;
  }
  relocatable_ = header.e_type == ET_REL;
  sections_.emplace_back();
  for (Elf_Scn* next = nullptr; (next = elf_nextscn(elf_, next)) != nullptr;) {
    GElf_Shdr entry{};
    gelf_getshdr(next, &entry);
    const char* name = elf_strptr(elf_, names, entry.sh_name);
    Elf64_Chdr compression{};
    if ((entry.sh_flags & SHF_COMPRESSED) != 0) {
      read(entry.sh_offset, sizeof compression)
          .copy(reinterpret_cast<char*>(&compression), sizeof compression);
    }
    sections_.push_back({name != nullptr ? name : "", entry.sh_type, entry.sh_link, entry.sh_addr,
                         entry.sh_offset, entry.sh_size, compression.ch_size,
                         (entry.sh_flags & SHF_EXECINSTR) != 0});
  }
}

ElfFile::~ElfFile() { elf_end(elf_); }

std::unique_ptr<ElfFile> ElfFile::make(os::FileDescriptor file, std::string image) {
  if (!file && image.empty()) return nullptr;
  std::unique_ptr<ElfFile> elf(new ElfFile(std::move(file), std::move(image)));
  return elf->sections_.empty() ? nullptr : std::move(elf);
}

std::unique_ptr<ElfFile> ElfFile::of_image(std::string image) { return make({}, std::move(image)); }

std::unique_ptr<ElfFile> ElfFile::of_module(const Module& module, const os::Files& files) {
  if (module.kind == Module::Kind::JitObject) return of_image(module.jit_image);
  if (!module.path.starts_with('/')) return nullptr;
  auto elf = make(files.open_mapped(module.path), {});
  const std::string& expected = module.fingerprint.bytes;
  if (!elf || elf->read(module.fingerprint_offset, expected.size()) != expected) return nullptr;
  return elf;
}

std::unique_ptr<ElfFile> ElfFile::debug_file_of(const Module& module, const ElfFile* own,
                                                const os::Files& files) {
  if (!module.build_id.empty()) {
    if (auto elf = make(files.open(build_id_path(module.build_id)), {})) return elf;
  }
  GElf_Word expected = 0;
  const char* link = own != nullptr ? dwelf_elf_gnu_debuglink(own->elf_, &expected) : nullptr;
  if (link == nullptr) return nullptr;
  const std::string folder = module.path.substr(0, module.path.rfind('/'));
  for (const std::string& place : {folder, folder + "/.debug", std::string(kDebugRoot) + folder}) {
    auto elf = make(files.open(place + '/' + link), {});
    if (elf && elf->checksum() == expected) return elf;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> ElfFile::mini_debug_file(std::size_t most) const {
  const Section* packed = section(".gnu_debugdata");
  if (packed == nullptr || packed->size > most) return nullptr;
  return of_image(unpack_xz(read(packed->offset, packed->size), most));
}

std::string ElfFile::read(std::uint64_t offset, std::size_t size) const {
  if (!file_) {
    const std::uint64_t start = offset - image_offset_;
    return start < image_.size() ? image_.substr(start, size) : std::string();
  }
  std::string bytes(size, '\0');
  const ssize_t count = ::pread(file_.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return bytes;
}

void ElfFile::close_if_descriptors_are_scarce() {
  if (!file_ || os::can_keep(file_)) return;
  if (const Section* table = symbol_table()) {
    const Section& names = sections_[table->link];
    image_offset_ = names.offset;
    image_ = read(names.offset, std::min(names.size, kMaxKeptNameBytes));
  }
  elf_cntl(elf_, ELF_C_FDDONE);
  file_ = {};
}

std::uint32_t ElfFile::checksum() const {
  uLong sum = 0;
  for (std::uint64_t offset = 0;; offset += kBlockBytes) {
    const std::string block = read(offset, kBlockBytes);
    if (block.empty()) return static_cast<std::uint32_t>(sum);
    sum = crc32(sum, reinterpret_cast<const Bytef*>(block.data()), static_cast<uInt>(block.size()));
  }
}

const Section* ElfFile::section(std::string_view name) const {
  const auto found = std::find_if(sections_.begin(), sections_.end(), [name](const auto& section) {
    return section.name == name && section.type != SHT_NOBITS;
  });
  return found == sections_.end() ? nullptr : &*found;
}

const Section* ElfFile::symbol_table() const {
  const Section* table = section(".symtab");
  if (table == nullptr) table = section(".dynsym");
  return table != nullptr && table->link < sections_.size() ? table : nullptr;
}

void ElfFile::for_each_symbol(const std::function<void(const Elf64_Sym&)>& visit) const {
  const Section* table = symbol_table();
  if (table == nullptr) return;
  constexpr std::uint64_t kBlock = kSymbolsPerBlock * sizeof(Elf64_Sym);
  for (std::uint64_t done = 0; done < table->size; done += kBlock) {
    const std::string block = read(table->offset + done, std::min(kBlock, table->size - done));
    if (block.empty()) return;
    Elf64_Sym symbol;
    for (std::size_t at = 0; at + sizeof symbol <= block.size(); at += sizeof symbol) {
      std::memcpy(&symbol, &block[at], sizeof symbol);
      if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= sections_.size()) continue;
      if (relocatable_) symbol.st_value += sections_[symbol.st_shndx].address;
      visit(symbol);
    }
  }
}

std::string ElfFile::symbol_name(std::uint32_t offset) const {
  const std::uint64_t start = sections_[symbol_table()->link].offset + offset;
  std::string name = read(start, kUsualNameBytes);
  if (name.find('\0') == std::string::npos) name = read(start, kMaxNameBytes);
  return name.substr(0, name.find('\0'));
}

std::optional<Address> ElfFile::find_symbol(std::string_view name) const {
  const Section* table = symbol_table();
  if (table == nullptr) return std::nullopt;
  // One pass over the names is far quicker than one read for each symbol.
  const Section& names = sections_[table->link];
  const std::string wanted = std::string(name) + '\0';
  std::vector<std::uint64_t> offsets;
  for (std::uint64_t done = 0; done < names.size; done += kBlockBytes) {
    const std::string block = read(names.offset + done, kBlockBytes + wanted.size());
    if (block.empty()) break;
    for (auto at = block.find(wanted); at != std::string::npos; at = block.find(wanted, at + 1)) {
      offsets.push_back(done + at);
    }
  }
  std::optional<Address> found;
  if (offsets.empty()) return found;
  for_each_symbol([&](const Elf64_Sym& symbol) {
    if (std::find(offsets.begin(), offsets.end(), symbol.st_name) != offsets.end()) {
      found = symbol.st_value;
    }
  });
  return found;
}

}  // namespace pysample::native
