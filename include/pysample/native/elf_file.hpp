#pragma once

#include <elf.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "pysample/native/module.hpp"
#include "pysample/os/process_files.hpp"

struct Elf;

namespace pysample::native {

struct Section {
  std::string name;
  std::uint32_t type = 0;
  std::uint32_t link = 0;
  Address address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t inflated_size = 0;  // Of a compressed section; otherwise 0.
  bool executable = false;
};

// An ELF file or image. Symbols are read in blocks and never mapped, which keeps memory small and
// makes a file that shrinks under us harmless.
class ElfFile {
 public:
  // Opens the file that `module` was loaded from. Null if that file cannot be read, or if another
  // file has since taken its name.
  static std::unique_ptr<ElfFile> of_module(const Module& module, const os::Files& files);
  // Opens the module's separate debug file, by build id or debug link. Null if there is none. `own`
  // is the module's own file, if any.
  static std::unique_ptr<ElfFile> debug_file_of(const Module& module, const ElfFile* own,
                                                const os::Files& files);
  static std::unique_ptr<ElfFile> of_image(std::string image);
  // Unpacks the image in .gnu_debugdata (MiniDebugInfo), where Fedora and its kin keep the names of
  // a stripped file's functions. Null if there is none, or if it is damaged or exceeds `most`
  // bytes.
  [[nodiscard]] std::unique_ptr<ElfFile> mini_debug_file(std::size_t most) const;

  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;
  ~ElfFile();

  [[nodiscard]] const std::vector<Section>& sections() const { return sections_; }
  [[nodiscard]] const Section* section(std::string_view name) const;
  // The full table if there is one, else the exported symbols.
  [[nodiscard]] const Section* symbol_table() const;

  // Defined symbols only, with st_value as an address, also in a relocatable object.
  void for_each_symbol(const std::function<void(const Elf64_Sym&)>& visit) const;
  [[nodiscard]] std::string symbol_name(std::uint32_t offset) const;
  // A symbol's address in the file.
  [[nodiscard]] std::optional<Address> find_symbol(std::string_view name) const;

  // If descriptors are scarce, copies the symbols' names into memory and closes the file.
  // Afterwards symbol_name() still works, but nothing else can be read from the file.
  void close_if_descriptors_are_scarce();

  [[nodiscard]] Elf* handle() const { return elf_; }

 private:
  ElfFile(os::FileDescriptor file, std::string image);
  static std::unique_ptr<ElfFile> make(os::FileDescriptor file, std::string image);
  [[nodiscard]] std::string read(std::uint64_t offset, std::size_t size) const;
  [[nodiscard]] std::uint32_t checksum() const;

  os::FileDescriptor file_;
  std::string image_;
  std::uint64_t image_offset_ = 0;  // Where in the file `image_` begins.
  Elf* elf_ = nullptr;
  bool relocatable_ = false;
  std::vector<Section> sections_;
};

}  // namespace pysample::native
