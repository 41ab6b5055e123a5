#pragma once

#include "pysample/os/address_space.hpp"
#include "pysample/os/core_file.hpp"

namespace pysample::os {

// The address space of a process that has left a core file. A core leaves out the code and the
// constants of programs and libraries, so those are read from their files on this host. A file that
// is not the one that the process had loaded is never read. Only one thread at a time may use this.
class CoreAddressSpace final : public AddressSpace, private Memory, private Files {
 public:
  enum class FileState {
    Same,
    Unchecked,  // The core lacks the bytes to compare with, and the file is older than the core.
    Changed,
    Missing,
  };
  struct Binary {
    std::string path;
    FileState state = FileState::Same;
  };

  // Throws CoreError.
  explicit CoreAddressSpace(const std::string& path);

  CoreFile& core() { return core_; }
  // The program and its libraries.
  [[nodiscard]] const std::vector<Binary>& binaries() const { return binaries_; }

  Memory& memory() override { return *this; }
  std::optional<std::vector<Mapping>> read_code_mappings() override { return code_mappings_; }
  bool still_has(const Mapping& /*mapping*/) override { return true; }
  [[nodiscard]] TimePoint now() const override { return std::chrono::steady_clock::now(); }
  [[nodiscard]] const Files& files() const override { return *this; }
  bool post(FileWork task) override;

 private:
  std::size_t read_some(Address address, void* target, std::size_t size) override;
  [[nodiscard]] FileDescriptor open(const std::string& absolute_path) const override;
  [[nodiscard]] FileDescriptor open_mapped(const std::string& absolute_path) const override;
  [[nodiscard]] const std::string& executable_path() const override { return executable_path_; }

  void add_binary(std::span<const Mapping> mappings);
  void add_code_without_file();
  std::size_t read_from_file(Address address, void* target, std::size_t size);

  CoreFile core_;
  std::string executable_path_;
  std::vector<Binary> binaries_;
  std::vector<Mapping> code_mappings_;
  std::vector<Mapping> usable_mappings_;  // Those whose files may be read, by address.
  // Only the last file stays open, since a program can have more libraries than descriptors.
  std::string open_path_;
  FileDescriptor open_file_;
};

}  // namespace pysample::os
