#include "pysample/native/symbols.hpp"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "cython_source.hpp"
#include "line_table.hpp"
#include "pysample/native/elf_file.hpp"
#include "pysample/native/exports.hpp"
#include "pysample/native/limits.hpp"

namespace pysample::native {
namespace {

constexpr std::size_t kFunctionsPerBucket = 8;
// A damaged file can claim any size for its symbol table.
constexpr std::size_t kMostReserved = 1'000'000;
constexpr std::uint32_t kLargestFunction = (1U << 30) - 1;  // It must fit Symbol::size.

}  // namespace

Symbols::Symbols(const Module& module, const os::Files& files, os::Memory& memory, bool with_lines)
    : file_(ElfFile::of_module(module, files)) {
  if (!file_ || file_->section(".debug_line") == nullptr) {
    auto debug = ElfFile::debug_file_of(module, file_.get(), files);
    if (debug && debug->symbol_table() != nullptr) file_ = std::move(debug);
  }
  if (file_) {
    // Pages that are reserved and never filled cost nothing, unlike the copies of a growing list.
    if (const auto* table = file_->symbol_table())
      functions_.reserve(std::min<std::uint64_t>(table->size / sizeof(Elf64_Sym), kMostReserved));
    file_->for_each_symbol([this](const Elf64_Sym& symbol) { add(symbol); });
    // MiniDebugInfo leaves out the exported functions, so it adds to the file's own table.
    if (file_->section(".symtab") == nullptr)
      mini_file_ = file_->mini_debug_file(kMaxMiniDebugBytes);
    if (mini_file_)
      mini_file_->for_each_symbol([this](const Elf64_Sym& symbol) { add(symbol, true); });
    if (with_lines && module.kind == Module::Kind::Elf) lines_ = LineTable::of(*file_);
    if (lines_) cython_ = std::make_unique<CythonLines>(module.path);
    file_->close_if_descriptors_are_scarce();
  } else if (module.fingerprint.holds_in(memory)) {
    exports_ = std::make_unique<Exports>(memory, module);
    for (const Elf64_Sym& symbol : exports_->symbols()) add(symbol);
  }
  fill_buckets();
}

void Symbols::fill_buckets() {
  if (functions_.empty()) return;
  const auto [lowest, highest] = std::ranges::minmax(functions_, {}, &Symbol::start);
  lowest_ = lowest.start;
  const Address span = highest.start - lowest_;
  const std::size_t wanted = functions_.size() / kFunctionsPerBucket + 2;
  bucket_bits_ = std::min(static_cast<int>(std::bit_width(span / wanted)), 63);
  first_in_bucket_.resize((span >> bucket_bits_) + 1);
  next_in_bucket_.reserve(functions_.size());
  for (const Symbol& function : functions_) {
    const auto link = static_cast<std::uint32_t>(next_in_bucket_.size() + 1);
    next_in_bucket_.push_back(std::exchange(first_in_bucket_[bucket_of(function.start)], link));
  }
}

std::size_t Symbols::bucket_of(Address address) const {
  return std::min<std::size_t>((address - lowest_) >> bucket_bits_, first_in_bucket_.size() - 1);
}

Symbols::~Symbols() = default;

void Symbols::add(const Elf64_Sym& symbol, bool in_mini_file) {
  if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) return;
  // Assembly often gives no size. Such a symbol still names the function that begins there.
  const auto size =
      static_cast<std::uint32_t>(std::clamp<std::uint64_t>(symbol.st_size, 1, kLargestFunction));
  functions_.push_back({symbol.st_value, size, ELF64_ST_BIND(symbol.st_info) == STB_LOCAL,
                        in_mini_file, symbol.st_name});
}

std::string Symbols::name_of(const Symbol& function) const {
  if (function.in_mini_file != 0) return mini_file_->symbol_name(function.name);
  return file_ ? file_->symbol_name(function.name) : std::string(exports_->name_at(function.name));
}

std::string Symbols::name_at(Address address, bool global_only) const {
  if (functions_.empty() || address < lowest_) return {};
  std::vector<Symbol> nearest;  // Those with the highest start that is not above the address.
  for (std::size_t bucket = bucket_of(address); nearest.empty(); --bucket) {
    for (auto link = first_in_bucket_[bucket]; link != 0; link = next_in_bucket_[link - 1]) {
      const Symbol& function = functions_[link - 1];
      if (function.start > address) continue;
      if (!nearest.empty() && function.start > nearest.front().start) nearest.clear();
      if (nearest.empty() || function.start == nearest.front().start) nearest.push_back(function);
    }
  }
  // Of several names for one function, users know the public, plain, short one.
  std::optional<std::tuple<bool, std::size_t, std::size_t, std::string>> best;
  for (const Symbol& function : nearest) {
    if (address - function.start >= function.size || (global_only && function.local != 0)) continue;
    std::string name = name_of(function);
    name.resize(std::min(name.size(), name.find('@')));
    const std::tuple rank{function.local != 0, name.find_first_not_of('_'), name.size(), name};
    if (!best || rank < *best) best = rank;
  }
  return best ? std::get<std::string>(*best) : std::string();
}

SourceLine Symbols::line_at(Address address) const {
  return lines_ ? lines_->at(address) : SourceLine{};
}

std::vector<DebugCall> Symbols::cython_calls_at(Address address, const os::Files& files) {
  if (!lines_) return {};
  std::vector<DebugCall> calls = lines_->calls_at(address);
  for (DebugCall& call : calls) call.place = cython_->source_of(call, files);
  std::erase_if(calls, [](const DebugCall& call) { return call.place.line == 0; });
  return calls;
}

}  // namespace pysample::native
