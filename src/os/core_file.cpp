#include "pysample/os/core_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "core_notes.hpp"

namespace pysample::os {
namespace {

// With the vector registers, each thread has about 12 KB of notes.
constexpr std::uint64_t kMaxCoreNoteBytes = std::uint64_t{512} << 20;
// Bounds the search for the pointers to the arguments and the environment.
constexpr std::size_t kMaxStartWords = 1 << 16;
// The kernel's limit for one argument or variable.
constexpr std::size_t kMaxStartStringBytes = std::size_t{128} << 10;
// The kernel's limit for all of them together.
constexpr std::size_t kMaxStartBytes = std::size_t{6} << 20;

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

[[noreturn]] void refuse_core(const std::string& path, std::string_view why) {
  throw CoreError(fmt::format("{} {}", path, why));
}

void check_core_header(const std::string& path, int file) {
  Elf64_Ehdr header{};
  const ssize_t size = ::pread(file, &header, sizeof header, 0);
  const std::string_view start(reinterpret_cast<const char*>(&header), sizeof header);
  if (size == 0) {
    refuse_core(path,
                "is empty; let the program write its core with `ulimit -c unlimited`, in a folder "
                "that has room for it");
  }
  // These begin the files of zstd, lz4, xz and gzip.
  for (const char* magic : {"\x28\xB5\x2F\xFD", "\x04\x22\x4D\x18", "\xFD\x37zXZ", "\x1F\x8B"}) {
    if (start.starts_with(magic))
      refuse_core(path, "is compressed; unpack it, or use `coredumpctl dump -o FILE`");
  }
  if (start.starts_with("ProblemType:"))
    refuse_core(path, "is a report of Apport; `apport-unpack` gives the core file in it");
  if (!start.starts_with(ELFMAG) || header.e_type != ET_CORE) {
    refuse_core(path,
                "is not a core file; name the file that the crash left, often core or core.PID, or "
                "one made by gcore");
  }
  if (size == sizeof header &&
      (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kArchitecture.elf_machine)) {
    refuse_core(path, "is from another kind of processor; read it on a machine of that kind");
  }
}

void read_core_notes(Elf* elf, std::uint64_t offset, std::uint64_t size, CoreNotes& notes) {
  Elf_Data* data = elf_getdata_rawchunk(elf, static_cast<std::int64_t>(offset),
                                        std::min(size, kMaxCoreNoteBytes), ELF_T_NHDR);
  if (data == nullptr) return;
  const std::string_view bytes(static_cast<const char*>(data->d_buf), data->d_size);
  GElf_Nhdr note;
  std::size_t name = 0;
  std::size_t content = 0;
  for (std::size_t next = 0; (next = gelf_getnote(data, next, &note, &name, &content)) != 0;) {
    if (bytes.substr(name, note.n_namesz).starts_with("CORE"))
      add_core_note(note.n_type, bytes.substr(content, note.n_descsz), notes);
  }
}

}  // namespace

CoreFile::CoreFile(const std::string& path)
    : file_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status {};
  if (!file_ || ::fstat(file_.get(), &status) != 0)
    throw CoreError(fmt::format("cannot read {}: {}", path, std::strerror(errno)));
  if (!S_ISREG(status.st_mode)) refuse_core(path, "is not a regular file; name the core file");
  size_ = static_cast<std::uint64_t>(status.st_size);
  written_at_ = status.st_mtime;
  check_core_header(path, file_.get());

  elf_version(EV_CURRENT);
  const ElfHandle elf(elf_begin(file_.get(), ELF_C_READ, nullptr), elf_end);
  GElf_Phdr entry;
  for (int index = 0; gelf_getphdr(elf.get(), index, &entry) != nullptr; ++index) {
    if (entry.p_filesz != 0) full_size_ = std::max(full_size_, entry.p_offset + entry.p_filesz);
    if (entry.p_type == PT_NOTE && entry.p_offset < size_ && notes_.threads.empty()) {
      read_core_notes(elf.get(), entry.p_offset, std::min(entry.p_filesz, size_ - entry.p_offset),
                      notes_);
    } else if (entry.p_type == PT_LOAD && entry.p_vaddr < entry.p_vaddr + entry.p_memsz) {
      segments_.push_back({{entry.p_vaddr, entry.p_vaddr + entry.p_memsz},
                           entry.p_offset,
                           std::min(entry.p_filesz, entry.p_memsz),
                           (entry.p_flags & PF_X) != 0,
                           (entry.p_flags & PF_W) != 0});
    }
  }
  std::ranges::sort(segments_, {}, [](const CoreSegment& segment) { return segment.range.start; });
  if (notes_.threads.empty()) {
    refuse_core(path,
                fmt::format("is cut short or damaged: its {} bytes lack the list of threads. Make "
                            "a new core with `ulimit -c unlimited`, in a folder with enough room",
                            size_));
  }
  if (notes_.pid == 0) notes_.pid = notes_.threads.front().tid;
}

const CoreSegment* CoreFile::segment_at(Address address) const {
  const auto above = std::ranges::upper_bound(
      segments_, address, {}, [](const CoreSegment& segment) { return segment.range.start; });
  return above != segments_.begin() && above[-1].range.contains(address) ? &above[-1] : nullptr;
}

std::size_t CoreFile::read_some(Address address, void* target, std::size_t size) {
  std::size_t done = 0;
  while (done < size) {
    const CoreSegment* segment = segment_at(address + done);
    if (segment == nullptr) break;
    const std::uint64_t inside = address + done - segment->range.start;
    if (inside >= segment->dumped_size) break;
    const ssize_t count = ::pread(file_.get(), static_cast<char*>(target) + done,
                                  std::min(size - done, segment->dumped_size - inside),
                                  static_cast<off_t>(segment->offset + inside));
    if (count <= 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

// At exec the kernel puts these on the stack, from low addresses to high: the number of arguments,
// pointers to the arguments, a null, pointers to the variables, a null, the auxiliary vector, and
// the random bytes that AT_RANDOM points at.
StartStrings CoreFile::start_strings() {
  const Address top = notes_.auxiliary(AT_RANDOM) & ~Address{7};
  const CoreSegment* stack = segment_at(top);
  if (stack == nullptr || notes_.auxiliary_vector.empty()) return {};
  const std::size_t count = std::min((top - stack->range.start) / sizeof top, kMaxStartWords);
  const auto words = array<Address>(top - count * sizeof top, count);
  const auto [first_type, first_value] = notes_.auxiliary_vector.front();
  const std::array first_entry{first_type, first_value};
  const auto end =
      std::find_end(words.begin(), words.end(), first_entry.begin(), first_entry.end());
  if (end == words.end()) return {};
  const auto argument_count =
      std::find_if(std::make_reverse_iterator(end), words.rend(),
                   [](Address word) { return word != 0 && word < kMaxStartWords; });
  if (argument_count == words.rend()) return {};

  StartStrings strings;
  std::size_t total = 0;
  for (auto word = argument_count.base(); word != end && total < kMaxStartBytes; ++word) {
    if (*word == 0) continue;
    auto& list = strings.command.size() < *argument_count ? strings.command : strings.environment;
    total += list.emplace_back(c_string(*word, kMaxStartStringBytes)).size();
  }
  return strings;
}

}  // namespace pysample::os
