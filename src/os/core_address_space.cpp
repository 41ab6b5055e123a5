#include "pysample/os/core_address_space.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

namespace pysample::os {
namespace {

using FileState = CoreAddressSpace::FileState;

// A core holds the first page of each binary, with its program headers and mostly its build id.
constexpr std::size_t kFirstPageBytes = 4096;

std::string first_page_of(const FileDescriptor& file) {
  std::string page(kFirstPageBytes, '\0');
  return ::pread(file.get(), page.data(), page.size(), 0) > 0 ? page : std::string();
}

// The ELF header is not compared, because `strip` changes it and leaves the code as it was.
FileState compare_with_core(const FileDescriptor& file, std::string_view dumped_page,
                            std::time_t core_written_at) {
  struct stat status {};
  if (!file || ::fstat(file.get(), &status) != 0) return FileState::Missing;
  if (dumped_page.empty())
    return status.st_mtime <= core_written_at ? FileState::Unchecked : FileState::Changed;
  return first_page_of(file).ends_with(dumped_page.substr(sizeof(Elf64_Ehdr))) ? FileState::Same
                                                                               : FileState::Changed;
}

// Where a binary that begins at `start` has its code. The core's own segments do not tell this,
// because gdb writes none for the mappings that it leaves out.
std::vector<Range> code_ranges_of(std::string_view page, Address start) {
  Elf64_Ehdr header{};
  page.copy(reinterpret_cast<char*>(&header), sizeof header);
  std::vector<Range> ranges;
  std::optional<Address> bias;
  Elf64_Phdr segment{};
  for (std::size_t index = 0; index < header.e_phnum && header.e_phoff < page.size(); ++index) {
    const std::size_t offset = header.e_phoff + index * sizeof segment;
    if (offset + sizeof segment > page.size()) break;
    std::memcpy(&segment, &page[offset], sizeof segment);
    if (segment.p_type != PT_LOAD) continue;
    if (!bias) bias = start + segment.p_offset - segment.p_vaddr;
    if ((segment.p_flags & PF_X) != 0)
      ranges.push_back({*bias + segment.p_vaddr, *bias + segment.p_vaddr + segment.p_memsz});
  }
  return ranges;
}

Address start_of_mapping(const Mapping& mapping) { return mapping.range.start; }

const Mapping* mapping_at(const std::vector<Mapping>& mappings, Address address) {
  const auto above = std::ranges::upper_bound(mappings, address, {}, start_of_mapping);
  return above != mappings.begin() && above[-1].range.contains(address) ? &above[-1] : nullptr;
}

}  // namespace

CoreAddressSpace::CoreAddressSpace(const std::string& path) : core_(path) {
  const std::vector<Mapping>& mapped = core_.notes().files;
  if (const Mapping* program = mapping_at(mapped, core_.notes().auxiliary(AT_ENTRY)))
    executable_path_ = program->path;
  for (auto first = mapped.begin(); first != mapped.end();) {
    const auto end = std::find_if(first + 1, mapped.end(),
                                  [&](const Mapping& next) { return next.path != first->path; });
    if (first->offset == 0) add_binary({first, end});
    first = end;
  }
  add_code_without_file();
  std::ranges::sort(code_mappings_, {}, start_of_mapping);
}

// `mappings` are consecutive ones of one file, which is ignored unless it holds code.
void CoreAddressSpace::add_binary(std::span<const Mapping> mappings) {
  const Mapping& first = mappings.front();
  std::string dumped_page = core_.bytes(first.range.start, kFirstPageBytes);
  if (dumped_page.size() < kFirstPageBytes) dumped_page.clear();
  const FileDescriptor file = open(first.path);
  const std::string page = dumped_page.empty() ? first_page_of(file) : dumped_page;
  const auto code = code_ranges_of(page.starts_with(ELFMAG) ? page : "", first.range.start);
  const auto is_executable = [&](const Mapping& mapping) {
    if (const CoreSegment* segment = core_.segment_at(mapping.range.start))
      return segment->executable;
    return std::ranges::any_of(code, [&](const Range& range) {
      return range.start < mapping.range.end && mapping.range.start < range.end;
    });
  };
  if (std::ranges::none_of(mappings, is_executable)) return;
  // Some compilers of generated code map a file that is not an ELF file.
  if (!page.empty() && !page.starts_with(ELFMAG)) return;

  const FileState state = compare_with_core(file, dumped_page, core_.written_at());
  binaries_.push_back({first.path, state});
  const bool is_usable = state == FileState::Same || state == FileState::Unchecked;
  if (is_usable) usable_mappings_.insert(usable_mappings_.end(), mappings.begin(), mappings.end());
  // Without its headers, the code of a library would pass for generated code.
  if (!is_usable && dumped_page.empty()) return;
  for (Mapping mapping : mappings) {
    mapping.executable = is_executable(mapping);
    // A core has no inode numbers. Any number but 0 marks the mapping as that of a file.
    mapping.inode = binaries_.size();
    if (mapping.executable || mapping.offset == 0) code_mappings_.push_back(std::move(mapping));
  }
}

void CoreAddressSpace::add_code_without_file() {
  const Address vdso = core_.notes().auxiliary(AT_SYSINFO_EHDR);
  for (const CoreSegment& segment : core_.segments()) {
    const Address start = segment.range.start;
    if (!segment.executable || mapping_at(core_.notes().files, start) != nullptr) continue;
    // Code that cannot be read may be a library's, if the list of files has been cut off.
    if (!core_.read<char>(start)) continue;
    code_mappings_.push_back(
        {.range = segment.range, .executable = true, .path = start == vdso ? "[vdso]" : ""});
  }
}

std::size_t CoreAddressSpace::read_some(Address address, void* target, std::size_t size) {
  std::size_t done = 0;
  while (done < size) {
    char* const rest = static_cast<char*>(target) + done;
    std::size_t count = core_.read_some(address + done, rest, size - done);
    if (count == 0) count = read_from_file(address + done, rest, size - done);
    if (count == 0) break;
    done += count;
  }
  return done;
}

std::size_t CoreAddressSpace::read_from_file(Address address, void* target, std::size_t size) {
  const Mapping* mapping = mapping_at(usable_mappings_, address);
  if (mapping == nullptr) return 0;
  // Bytes that a cut core has lost may differ from the file's, unless they are code or headers.
  const CoreSegment* segment = core_.segment_at(address);
  if (segment != nullptr && address - segment->range.start < segment->dumped_size &&
      (segment->writable || (!segment->executable && mapping->offset != 0))) {
    return 0;
  }
  if (open_path_ != mapping->path) {
    open_path_ = mapping->path;
    open_file_ = open(open_path_);
  }
  const ssize_t count =
      ::pread(open_file_.get(), target, std::min(size, mapping->range.end - address),
              static_cast<off_t>(mapping->offset + address - mapping->range.start));
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

FileDescriptor CoreAddressSpace::open(const std::string& absolute_path) const {
  return open_regular_file(AT_FDCWD, absolute_path);
}

FileDescriptor CoreAddressSpace::open_mapped(const std::string& absolute_path) const {
  const bool is_usable = std::ranges::count(usable_mappings_, absolute_path, &Mapping::path) > 0;
  return is_usable ? open(absolute_path) : FileDescriptor();
}

// No thread is held in a stop, so the task may block this one.
bool CoreAddressSpace::post(FileWork task) {
  task(*this);
  return true;
}

}  // namespace pysample::os
