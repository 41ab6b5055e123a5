#include "pysample/os/procfs.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/kcmp.h>
#include <sys/syscall.h>

#include <array>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <memory>
#include <sstream>

#include "pysample/os/fields.hpp"
#include "pysample/os/kernel_file.hpp"

namespace pysample::os {
namespace {

// Both of these end with the newest id. Every kernel has the second, but it asks each core for its
// load, and so takes longer to read.
constexpr const char* kLastIdFile = "/proc/sys/kernel/ns_last_pid";
constexpr const char* kLoadFile = "/proc/loadavg";

std::vector<std::string> split(const std::optional<std::string>& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text.value_or(""));
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

pid_t to_pid(const std::string& text) {
  return static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10));
}

std::vector<pid_t> ids_in(const std::filesystem::path& folder) {
  std::vector<pid_t> ids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (const pid_t id = to_pid(entry->path().filename()); id > 0) ids.push_back(id);
  }
  return ids;
}

}  // namespace

FileDescriptor open_proc(pid_t pid, std::string_view name) {
  return FileDescriptor(
      ::open(fmt::format("/proc/{}/{}", pid, name).c_str(), O_RDONLY | O_CLOEXEC));
}

std::optional<std::string> read_proc(pid_t pid, std::string_view name) {
  const FileDescriptor file = open_proc(pid, name);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 4096> block;  // NOLINT(*-member-init): read fills it.
  for (;;) {
    const ssize_t size = ::read(file.get(), block.data(), block.size());
    if (size < 0) return std::nullopt;
    if (size == 0) return text;
    text.append(block.data(), static_cast<std::size_t>(size));
  }
}

std::optional<std::string> status_field(pid_t pid, std::string_view key) {
  const std::string status = read_proc(pid, "status").value_or("");
  const std::string label = fmt::format("\n{}:\t", key);
  const std::size_t at = status.find(label);
  if (at == std::string::npos) return std::nullopt;
  const std::size_t start = at + label.size();
  return status.substr(start, status.find('\n', start) - start);
}

std::optional<Stat> process_stat(pid_t pid) { return read_stat(KernelFile(pid, "stat")); }

bool began_after_us(const Stat& stat) {
  static const auto own = process_stat(::getpid()).value_or(Stat{}).start_ticks;
  return stat.start_ticks >= own;
}

std::optional<std::chrono::nanoseconds> cpu_time(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0)
    return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::chrono::nanoseconds cpu_time_of_this_thread() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::string process_name(pid_t pid) {
  const std::string line = read_proc(pid, "comm").value_or("?");
  return line.substr(0, line.find('\n'));
}

std::vector<std::string> command_line(pid_t pid) {
  return split(read_proc(live_thread(pid), "cmdline"), '\0');
}

std::vector<std::string> environment(pid_t pid) {
  return split(read_proc(live_thread(pid), "environ"), '\0');
}

std::string executable_path(pid_t pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/exe", live_thread(pid)), ignored);
}

std::string working_directory(pid_t pid) {
  std::error_code ignored;
  return std::filesystem::read_symlink(fmt::format("/proc/{}/cwd", pid), ignored);
}

std::vector<pid_t> thread_ids(pid_t pid) { return ids_in(fmt::format("/proc/{}/task", pid)); }

std::vector<pid_t> process_ids() { return ids_in("/proc"); }

pid_t newest_id() {
  static const KernelFile file(::access(kLastIdFile, R_OK) == 0 ? kLastIdFile : kLoadFile);
  std::array<char, 128> buffer;  // NOLINT(*-member-init): read fills it.
  const std::string_view line = file.read(buffer);
  return static_cast<pid_t>(Fields(line.substr(line.rfind(' ') + 1)).number());
}

bool may_have_io_uring(pid_t pid) {
  constexpr int kMostDescriptors = 256;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(
      ::opendir(fmt::format("/proc/{}/fd", pid).c_str()), &::closedir);
  for (int count = 0; folder && count < kMostDescriptors; ++count) {
    const dirent* entry = ::readdir(folder.get());  // NOLINT(*-mt-unsafe): no other thread has it.
    // A process whose main thread has exited lists only the two dots.
    if (entry == nullptr) return count <= 2;
    std::array<char, 32> target{};
    if (entry->d_type == DT_LNK &&
        ::readlinkat(::dirfd(folder.get()), entry->d_name, target.data(), target.size() - 1) > 0 &&
        target.data() == std::string_view("anon_inode:[io_uring]"))
      break;
  }
  return true;
}

bool has_ended(pid_t pid) {
  const auto stat = process_stat(pid);
  return !stat || stat->has_process_ended();
}

bool shares_memory(pid_t pid, pid_t other) {
  return ::syscall(SYS_kcmp, pid, other, KCMP_VM, 0, 0) == 0;
}

pid_t live_thread(pid_t pid) {
  if (process_stat(pid).value_or(Stat{}).state != 'Z') return pid;
  const auto tids = thread_ids(pid);
  return tids.size() > 1 ? tids[1] : pid;
}

std::vector<pid_t> children_of_thread(pid_t pid, pid_t tid) {
  std::vector<pid_t> children;
  for (const auto& word : split(read_proc(pid, fmt::format("task/{}/children", tid)), ' ')) {
    children.push_back(to_pid(word));
  }
  return children;
}

pid_t id_inside_namespace(pid_t tid) {
  const auto ids = split(status_field(tid, "NSpid"), '\t');
  return ids.empty() ? tid : to_pid(ids.back());
}

}  // namespace pysample::os
