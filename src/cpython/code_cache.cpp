#include "pysample/cpython/code_cache.hpp"

#include <algorithm>

#include "pysample/cpython/objects.hpp"
#include "remote_struct.hpp"

namespace pysample::cpython {
namespace {

// A few megabytes. Only a program that makes code all the time gets here.
constexpr std::size_t kMaxEntries = 10'000;
constexpr std::size_t kMaxEvidenceBytes = 256;
constexpr std::uint64_t kInstructionBytes = 2;

enum Field : std::size_t { kName, kFile, kLines, kFirstLine, kSerial, kSize };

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

bool CodeCache::is_code_object(os::Memory& memory, Address address) {
  const Address type = memory.pointer(address + layout_.object.type());
  if (code_type_ == 0 &&
      memory.c_string(memory.pointer(type + layout_.object.type_name()), 8) == "code") {
    code_type_ = type;
  }
  return type != 0 && type == code_type_;
}

bool CodeCache::check_or_load(os::Memory& memory, Address address, Entry& entry) {
  const auto& shape = layout_.code;
  const RemoteStruct object(memory, address, layout_.object.length(),
                            std::max<Offset>(shape.bytecode, shape.lines + sizeof(Address)));
  if (!object) return false;
  const bool holds_bytecode = shape.bytecode != kAbsent;
  const Identity identity{object.pointer(shape.name),
                          object.pointer(shape.file),
                          object.pointer(shape.lines),
                          object.get<std::uint32_t>(shape.first_line),
                          object.get<std::uint32_t>(shape.serial),
                          holds_bytecode ? object.get<std::uint64_t>(layout_.object.length()) : 0};
  entry.code.bytecode_size = identity[kSize] * kInstructionBytes;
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
  // Its strings lie in three more pages.
  if (entry.code.is_lasting && !is_checking_all()) return true;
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
  entry.code.is_lasting = false;
  entry.code.function = &*functions_.insert({std::move(*name), std::move(*file), first_line}).first;
  entry.code.lines = LineTable(layout_.line_format,
                               memory.bytes(lines->range.start, lines->range.size()), first_line);

  // Without a serial number, equal pointers prove nothing: the strings' addresses are reused too.
  entry.evidence.clear();
  if (layout_.code.serial != kAbsent) return true;
  for (const auto& content : {content_of_str(memory, layout_, identity[kName]),
                              content_of_str(memory, layout_, identity[kFile]), lines}) {
    if (!content) return false;
    // Its end, with the terminator: long paths differ last.
    const Address end = content->range.end + content->character_size;
    const std::size_t size = std::min(end - content->range.start, kMaxEvidenceBytes);
    entry.evidence.push_back({end - size, memory.bytes(end - size, size)});
  }
  return true;
}

}  // namespace pysample::cpython
