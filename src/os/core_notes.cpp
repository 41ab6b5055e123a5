#include "core_notes.hpp"

#include <elf.h>
#include <sys/procfs.h>
#include <sys/user.h>

#include <algorithm>
#include <bit>
#include <csignal>
#include <cstring>

#include "pysample/os/fields.hpp"

namespace pysample::os {
namespace {

// NT_SIGINFO and NT_FILE, which the headers of glibc 2.17 lack.
constexpr std::uint32_t kSignalNote = 0x53494749, kFilesNote = 0x46494C45;

// Removes one T from the front of `bytes`.
template <typename T>
std::optional<T> take_front(std::string_view& bytes) {
  T value{};
  if (bytes.size() < sizeof value) return std::nullopt;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

// The thread that received the signal comes first. A debugger stops a process with SIGSTOP.
void add_core_thread(const elf_prstatus& status, CoreNotes& notes) {
  if (notes.threads.empty() && status.pr_cursig > 0 && status.pr_cursig != SIGSTOP)
    notes.signal = CoreSignal{status.pr_cursig, status.pr_pid};
  notes.threads.push_back(
      {status.pr_pid, context_from(std::bit_cast<user_regs_struct>(status.pr_reg))});
}

void add_core_process(const elf_prpsinfo& process, CoreNotes& notes) {
  notes.pid = process.pr_pid;
  notes.parent = process.pr_ppid;
  notes.short_command.assign(process.pr_psargs, ::strnlen(process.pr_psargs, ELF_PRARGSZ));
  notes.short_command.erase(notes.short_command.find_last_not_of(' ') + 1);
}

// A signal that a process has sent has no address, and neither has one with the code SI_KERNEL.
void add_fault_address(const siginfo_t& info, CoreNotes& notes) {
  const bool is_fault = (info.si_signo == SIGSEGV || info.si_signo == SIGBUS) && info.si_code > 0 &&
                        info.si_code != SI_KERNEL;
  if (is_fault && notes.threads.size() == 1 && notes.signal &&
      notes.signal->number == info.si_signo) {
    notes.signal->address = reinterpret_cast<Address>(info.si_addr);
  }
}

// The note has a count and a page size, then that many ranges, and then their paths.
void add_mapped_files(std::string_view content, CoreNotes& notes) {
  using Entry = std::array<std::uint64_t, 3>;
  const auto count = take_front<std::uint64_t>(content);
  const auto page_size = take_front<std::uint64_t>(content);
  if (!count || !page_size || *count > content.size() / sizeof(Entry)) return;
  Fields paths(content.substr(*count * sizeof(Entry)));
  for (std::uint64_t index = 0; index < *count; ++index) {
    const auto [start, end, page] = take_front<Entry>(content).value_or(Entry{});
    const std::string path(without_deleted_mark(paths.word('\0')));
    if (start < end)
      notes.files.push_back({.range = {start, end}, .offset = page * *page_size, .path = path});
  }
  std::ranges::sort(notes.files, {}, [](const Mapping& file) { return file.range.start; });
}

}  // namespace

void add_core_note(std::uint32_t type, std::string_view content, CoreNotes& notes) {
  if (type == NT_PRSTATUS) {
    if (const auto status = take_front<elf_prstatus>(content)) add_core_thread(*status, notes);
  } else if (type == NT_PRPSINFO) {
    if (const auto process = take_front<elf_prpsinfo>(content)) add_core_process(*process, notes);
  } else if (type == kSignalNote) {
    if (const auto info = take_front<siginfo_t>(content)) add_fault_address(*info, notes);
  } else if (type == kFilesNote) {
    add_mapped_files(content, notes);
  } else if (type == NT_AUXV) {
    while (const auto entry = take_front<Elf64_auxv_t>(content))
      notes.auxiliary_vector.emplace_back(entry->a_type, entry->a_un.a_val);
  }
}

std::uint64_t CoreNotes::auxiliary(std::uint64_t type) const {
  for (const auto& [entry, value] : auxiliary_vector) {
    if (entry == type) return value;
  }
  return 0;
}

}  // namespace pysample::os
