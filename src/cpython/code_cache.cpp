#include "pysample/cpython/code_cache.hpp"

#include <algorithm>

#include "pysample/cpython/objects.hpp"
#include "remote_struct.hpp"

namespace pysample::cpython {
namespace {

// A few megabytes. Only a program that makes code all the time gets here.
constexpr std::size_t kMaxEntries = 10'000;
// Bounds how much of each string, line table or bytecode is compared to check a cached entry.
constexpr std::size_t kMaxEvidenceBytes = 256;
constexpr std::uint64_t kInstructionBytes = 2;
// The bytecode of a function of some 10,000 lines, which takes a few milliseconds to analyse.
constexpr std::size_t kMaxAnalysedBytes = std::size_t{512} << 10;

enum Field : std::size_t { kName, kFile, kLines, kFirstLine, kSerial, kBytecode };

RemoteStruct read_code_object(os::Memory& memory, const Layout& layout, Address address) {
  return {memory, address, layout.object.length(),
          std::max<Offset>(layout.code.bytecode, layout.code.lines + sizeof(Address))};
}

// The result is indexed by Field. kBytecode is the number of instructions, or the address of the
// object that holds them.
std::array<std::uint64_t, 6> identity_of(const RemoteStruct& object, const Layout& layout) {
  const auto& shape = layout.code;
  const Offset bytecode =
      shape.bytecode != kAbsent ? layout.object.length() : shape.bytecode_object;
  return {object.pointer(shape.name),
          object.pointer(shape.file),
          object.pointer(shape.lines),
          object.get<std::uint32_t>(shape.first_line),
          object.get<std::uint32_t>(shape.serial),
          object.get<std::uint64_t>(bytecode)};
}

// Empty if it is too long to analyse, or cannot all be read.
std::optional<std::string> read_for_analysis(os::Memory& memory, Range range) {
  if (range.size() > kMaxAnalysedBytes) return std::nullopt;
  std::string bytes = memory.bytes(range.start, range.size());
  return bytes.size() == range.size() ? std::optional(std::move(bytes)) : std::nullopt;
}

}  // namespace

void CodeCache::begin_stack() {
  ++stack_number_;
  if (entries_.size() > kMaxEntries) entries_.clear();
}

const Code* CodeCache::find(os::Memory& memory, Address address) {
  Entry& entry = entries_[address];
  if (entry.checked_in != stack_number_ && !check_or_load(memory, address, entry)) {
    entries_.erase(address);
    return nullptr;
  }
  entry.checked_in = stack_number_;
  return &entry.code;
}

const CodeCalls* CodeCache::find_calls(os::Memory& live, Address address) {
  // A frame that is reused from a FrameHistory can outlast the cache entry of its code.
  if (!entries_.contains(address) && find(live, address) == nullptr) return nullptr;
  Entry& entry = entries_[address];
  if (!entry.calls) load_calls(live, address, entry);
  return entry.calls ? &*entry.calls : nullptr;
}

std::shared_ptr<void> CodeCache::retire_functions() {
  entries_.clear();
  return functions_.retire();
}

bool CodeCache::is_code_object(os::Memory& memory, Address address) {
  constexpr std::size_t kTypeNameBytes = 8;  // Enough for "code" and its terminator.
  const Address type = memory.pointer(address + layout_.object.type());
  if (code_type_ == 0 && memory.c_string(memory.pointer(type + layout_.object.type_name()),
                                         kTypeNameBytes) == "code") {
    code_type_ = type;
  }
  return type != 0 && type == code_type_;
}

bool CodeCache::check_or_load(os::Memory& memory, Address address, Entry& entry) {
  const auto& shape = layout_.code;
  const RemoteStruct object = read_code_object(memory, layout_, address);
  if (!object) return false;
  const Identity identity = identity_of(object, layout_);
  entry.code.bytecode_size =
      shape.bytecode != kAbsent ? identity[kBytecode] * kInstructionBytes : 0;
  entry.code.first_traceable = object.get<std::uint32_t>(shape.first_traceable) * kInstructionBytes;
  entry.code.bytecode_copies = object.pointer(shape.bytecode_copies);

  const auto still_holds = [&](const Evidence& evidence) {
    std::array<char, kMaxEvidenceBytes> now;  // NOLINT(*-member-init): read fills it.
    return memory.read(evidence.address, now.data(), evidence.bytes.size()) &&
           evidence.bytes == std::string_view(now.data(), evidence.bytes.size());
  };
  const bool is_known = entry.code.function != nullptr && identity == entry.identity;
  entry.code.is_lasting =
      is_known && ++entry.checks > kLastingAfter && !entry.code.function->file.starts_with('<');
  // Lasting code skips the comparison of its name, file and line table, which would copy up to
  // three more pages.
  if (entry.code.is_lasting && !is_checking_all()) return true;
  // Equal pointers prove nothing, since the strings' addresses are reused too, but a serial number
  // does. Even then the strings are compared once: the entry may come from a copy that was taken
  // while the program ran, and that was thrown away for that reason.
  if (is_known && shape.serial != kAbsent && entry.checks > 1) return true;
  if (is_known && std::all_of(entry.evidence.begin(), entry.evidence.end(), still_holds)) {
    return true;
  }
  return is_code_object(memory, address) && load(memory, identity, entry);
}

bool CodeCache::load(os::Memory& memory, const Identity& identity, Entry& entry) {
  auto name = read_str(memory, layout_, identity[kName]);
  auto file = read_str(memory, layout_, identity[kFile]);
  const auto lines = content_of_bytes(memory, layout_, identity[kLines]);
  if (!name || !file || !lines) return false;
  const auto first_line = static_cast<std::uint32_t>(identity[kFirstLine]);
  entry.identity = identity;
  entry.checks = 0;
  entry.calls.reset();
  entry.code.is_lasting = false;
  entry.code.is_generated_method = profile::is_generated_method(*name, *file);
  entry.code.function = functions_.add({std::move(*name), std::move(*file), first_line});
  entry.code.lines = LineTable(layout_.line_format,
                               memory.bytes(lines->range.start, lines->range.size()), first_line);

  entry.evidence.clear();
  for (const auto& content : {content_of_str(memory, layout_, identity[kName]),
                              content_of_str(memory, layout_, identity[kFile]), lines}) {
    if (!content) return false;
    // The end of the content is kept, with its terminator, because long paths differ at their ends.
    const Address end = content->range.end + content->character_size;
    const std::size_t size = std::min(end - content->range.start, kMaxEvidenceBytes);
    entry.evidence.push_back({end - size, memory.bytes(end - size, size)});
  }
  return true;
}

void CodeCache::load_calls(os::Memory& live, Address address, Entry& entry) {
  const auto& shape = layout_.code;
  const RemoteStruct object = read_code_object(live, layout_, address);
  const auto content_at = [&](Offset field) {
    return content_of_bytes(live, layout_, object.pointer(field)).value_or(Content{}).range;
  };
  const bool holds_bytecode = shape.bytecode != kAbsent;
  const Address start = address + shape.bytecode;
  const Range range = holds_bytecode ? Range{start, start + entry.code.bytecode_size}
                                     : content_at(shape.bytecode_object);
  const auto instructions = read_for_analysis(live, range);
  const auto handlers =
      read_for_analysis(live, holds_bytecode ? content_at(shape.exception_table) : Range{});
  // The program has run since the entry was checked, and may have freed the code object.
  if (identity_of(read_code_object(live, layout_, address), layout_) != entry.identity) return;

  CodeCalls& calls = entry.calls.emplace();
  if (!instructions || !handlers) return;
  calls.sites = CallSites(
      *layout_.opcodes, {*instructions, *handlers, object.get<std::uint32_t>(shape.stack_size())});
  for (const ForLoop& loop : calls.sites.for_loops())
    calls.loop_lines.push_back(entry.code.lines.line_at(loop.start));
  calls.local_count = object.get<std::uint32_t>(shape.local_count);
  // Before 3.11, line tables have no columns, so different code often has the same table.
  if (!holds_bytecode) {
    entry.evidence.push_back({range.start, instructions->substr(0, kMaxEvidenceBytes)});
  }
}

}  // namespace pysample::cpython
