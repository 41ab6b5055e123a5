#include "pysample/native/symbols.hpp"

#include <algorithm>
#include <tuple>

#include "line_table.hpp"
#include "pysample/native/elf_file.hpp"
#include "pysample/native/exports.hpp"

namespace pysample::native {

Symbols::Symbols(const Module& module, const os::Files& files, os::Memory& memory, bool with_lines)
    : file_(ElfFile::of_module(module, files)) {
  if (!file_ || file_->section(".debug_line") == nullptr) {
    auto debug = ElfFile::debug_file_of(module, file_.get(), files);
    if (debug && debug->symbol_table() != nullptr) file_ = std::move(debug);
  }
  if (file_) {
    file_->for_each_symbol([this](const Elf64_Sym& symbol) { add(symbol); });
    if (with_lines && module.kind == Module::Kind::Elf) lines_ = LineTable::of(*file_);
    file_->close_if_descriptors_are_scarce();
  } else if (module.fingerprint.holds_in(memory)) {
    exports_ = std::make_unique<Exports>(memory, module);
    for (const Elf64_Sym& symbol : exports_->symbols()) add(symbol);
  }
  functions_.shrink_to_fit();
  std::sort(functions_.begin(), functions_.end(),
            [](const Symbol& a, const Symbol& b) { return a.start < b.start; });
}

Symbols::~Symbols() = default;

void Symbols::add(const Elf64_Sym& symbol) {
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
  // Assembly often gives no size. Such a symbol still names the function that begins there.
  const auto size =
      static_cast<std::uint32_t>(std::clamp<std::uint64_t>(symbol.st_size, 1, INT32_MAX));
  functions_.push_back(
      {symbol.st_value, size, ELF64_ST_BIND(symbol.st_info) == STB_LOCAL, symbol.st_name});
}

std::string Symbols::name_at(Address address, bool global_only) const {
  auto next = std::partition_point(functions_.begin(), functions_.end(),
                                   [address](const Symbol& f) { return f.start <= address; });
  if (next == functions_.begin()) return {};
  // Of several names for one function, users know the public, plain, short one.
  std::optional<std::tuple<bool, std::size_t, std::size_t, std::string>> best;
  for (const Address start = next[-1].start;
       next != functions_.begin() && next[-1].start == start;) {
    const Symbol& function = *--next;
    if (address - start >= function.size || (global_only && function.local != 0)) continue;
    std::string name =
        file_ ? file_->symbol_name(function.name) : std::string(exports_->name_at(function.name));
    name.resize(std::min(name.size(), name.find('@')));
    const std::tuple rank{function.local != 0, name.find_first_not_of('_'), name.size(), name};
    if (!best || rank < *best) best = rank;
  }
  return best ? std::get<std::string>(*best) : std::string();
}

SourceLine Symbols::line_at(Address address) const {
  return lines_ ? lines_->at(address) : SourceLine{};
}

}  // namespace pysample::native
