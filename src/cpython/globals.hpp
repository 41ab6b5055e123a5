#pragma once

#include "pysample/native/elf_file.hpp"
#include "pysample/native/exports.hpp"

namespace pysample::cpython {

// Where a binary has CPython's variables and functions. A program that links Python statically need
// not export them. From 3.10, such a program is recognised by the .PyRuntime section of its file.
class Globals {
 public:
  Globals(os::Memory& memory, const native::Module& module, const os::Files& files)
      : bias_(module.bias), exports_(memory, module) {
    if (!module.is_program || exports_.find("PyEval_EvalFrameEx")) return;
    file_ = native::ElfFile::of_module(module, files);
    if (file_ && file_->section(".PyRuntime") == nullptr) file_.reset();
  }

  [[nodiscard]] std::optional<os::Address> find(std::string_view name) const {
    if (!file_) return exports_.find(name);
    if (name == "_PyRuntime") return bias_ + file_->section(".PyRuntime")->address;
    const auto value = file_->find_symbol(name);
    return value ? std::optional(bias_ + *value) : std::nullopt;
  }

  [[nodiscard]] bool are_hidden() const { return file_ != nullptr; }

 private:
  os::Address bias_;
  native::Exports exports_;
  std::unique_ptr<native::ElfFile> file_;
};

}  // namespace pysample::cpython
