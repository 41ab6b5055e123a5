#include "pysample/os/thread_probe.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "pysample/os/fields.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::os {
namespace {

using Line = std::array<char, 256>;

std::string_view read_line(const FileDescriptor& file, Line& line) {
  const ssize_t size = ::pread(file.get(), line.data(), line.size(), 0);
  return {line.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

FileDescriptor open_of_thread(pid_t pid, pid_t tid, std::string_view name) {
  return open_proc(pid, fmt::format("task/{}/{}", tid, name));
}

}  // namespace

ThreadProbe::ThreadProbe(pid_t pid, pid_t tid)
    : pid_(pid),
      tid_(tid),
      schedstat_(open_of_thread(pid, tid, "schedstat")),
      syscall_(open_of_thread(pid, tid, "syscall")),
      stat_(open_of_thread(pid, tid, "stat")) {}

std::optional<Schedule> ThreadProbe::schedule() const {
  Line line;
  Fields fields(read_line(schedstat_, line));
  if (fields.rest().empty()) return std::nullopt;
  return Schedule{std::chrono::nanoseconds(fields.number()),
                  std::chrono::nanoseconds(fields.number()), fields.number()};
}

std::optional<ThreadContext> ThreadProbe::blocked_at() const {
  Line line;
  Fields fields(read_line(syscall_, line));
  if (fields.rest().empty() || fields.rest().starts_with("running")) return std::nullopt;
  ThreadContext context;
  if (fields.rest().starts_with('-')) {
    fields.word();
  } else {
    SystemCall& call = context.call.emplace();
    call.number = static_cast<long>(fields.number());
    for (std::size_t i = 0; i < call.arguments.size(); ++i) {
      call.arguments[i] = fields.number(16);
      context.registers.set(kArchitecture.call_arguments[i], call.arguments[i]);
    }
  }
  context.registers.set(kArchitecture.stack_pointer, fields.number(16));
  context.registers.pc = fields.number(16);
  return context;
}

char ThreadProbe::state() const {
  Line line;
  const std::string_view text = read_line(stat_, line);
  const std::size_t name_end = text.rfind(") ");
  return name_end == std::string_view::npos || name_end + 2 >= text.size() ? 'X'
                                                                           : text[name_end + 2];
}

// Most threads are asked once and then sleep, and most that are asked again have no child.
std::vector<pid_t> ThreadProbe::children() {
  if (!children_ && std::exchange(was_asked_, true))
    children_ = open_of_thread(pid_, tid_, "children");
  Line line;
  if (children_ && read_line(children_, line).empty()) return {};
  return children_of_thread(pid_, tid_);
}

ProcessProbe::ProcessProbe(pid_t pid) : tasks_(open_proc(pid, "task")) {
  if (clockid_t clock = 0; ::clock_getcpuclockid(pid, &clock) == 0) clock_ = clock;
}

std::size_t ProcessProbe::thread_count() const {
  // Like any directory, it has two links more than it has subdirectories.
  struct stat status {};
  return ::fstat(tasks_.get(), &status) == 0 && status.st_nlink > 2 ? status.st_nlink - 2 : 0;
}

std::optional<std::chrono::nanoseconds> ProcessProbe::cpu_time() const {
  timespec time{};
  if (!clock_ || ::clock_gettime(*clock_, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace pysample::os
