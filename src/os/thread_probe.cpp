#include "pysample/os/thread_probe.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include "pysample/os/fields.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::os {
namespace {

constexpr std::string_view kSleepsLabel = "\nvoluntary_ctxt_switches:\t";

using Line = std::array<char, 256>;

KernelFile file_of_thread(pid_t pid, pid_t tid, std::string_view name) {
  return {pid, fmt::format("task/{}/{}", tid, name)};
}

std::uint64_t number_after(std::string_view text, std::string_view label) {
  const std::size_t at = text.find(label);
  return at != std::string_view::npos ? Fields(text.substr(at + label.size())).number() : 0;
}

}  // namespace

bool kernel_keeps_schedules() {
  static const bool keeps = [] {
    const std::string own = read_proc(::getpid(), "schedstat").value_or("");
    return own.find_first_of("123456789") != std::string::npos;
  }();
  return keeps;
}

ThreadProbe::ThreadProbe(pid_t pid, pid_t tid)
    : pid_(pid),
      tid_(tid),
      schedstat_(file_of_thread(pid, tid, "schedstat")),
      syscall_(file_of_thread(pid, tid, "syscall")),
      stat_(file_of_thread(pid, tid, "stat")) {}

std::optional<Schedule> ThreadProbe::estimate_schedule() {
  // The switches are read last, so that a thread that runs in between shows a change.
  const ThreadStatus now = status();
  const auto text = read_proc(pid_, fmt::format("task/{}/status", tid_));
  if (now.letter == 'X' || !text) return std::nullopt;
  return estimate_.update({.time = std::chrono::steady_clock::now(),
                           .on_cpu = now.cpu_time,
                           .sleeps = number_after(*text, kSleepsLabel),
                           .preemptions = number_after(*text, "\nnonvoluntary_ctxt_switches:\t"),
                           .is_runnable = now.letter == 'R' || now.letter == 't',
                           .core = now.core,
                           .readers_core = static_cast<unsigned>(::sched_getcpu())});
}

std::optional<Schedule> ThreadProbe::schedule() {
  if (!kernel_keeps_schedules()) return estimate_schedule();
  Line line;
  Fields fields(schedstat_.read(line));
  if (fields.rest().empty()) return std::nullopt;
  return Schedule{std::chrono::nanoseconds(fields.number()),
                  std::chrono::nanoseconds(fields.number()), fields.number()};
}

std::optional<ThreadContext> ThreadProbe::blocked_at() const {
  Line line;
  Fields fields(syscall_.read(line));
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

ThreadStatus ThreadProbe::status() const {
  const auto stat = read_stat(stat_);
  if (!stat) return {};
  return {stat->state, stat->core, stat->user_time + stat->system_time};
}

std::optional<std::uint64_t> ThreadProbe::sleep_count() {
  if (!status_) status_ = file_of_thread(pid_, tid_, "status");
  std::array<char, 8192> buffer;  // NOLINT(*-member-init): read fills it.
  const std::string_view text = status_->read(buffer);
  if (text.find(kSleepsLabel) == std::string_view::npos) return std::nullopt;
  return number_after(text, kSleepsLabel);
}

// Most threads are asked once and then sleep, so the file is kept open only from the second call.
// Most threads that are asked again have no child, which one cheap read of the open file shows.
std::vector<pid_t> ThreadProbe::children() {
  if (!children_ && std::exchange(was_asked_for_children_, true))
    children_ = file_of_thread(pid_, tid_, "children");
  Line line;
  if (children_ && children_->read(line).empty()) return {};
  return children_of_thread(pid_, tid_);
}

ProcessProbe::ProcessProbe(pid_t pid) : tasks_(pid, "task") {
  if (clockid_t clock = 0; ::clock_getcpuclockid(pid, &clock) == 0) clock_ = clock;
}

std::optional<std::chrono::nanoseconds> ProcessProbe::cpu_time() const {
  timespec time{};
  if (!clock_ || ::clock_gettime(*clock_, &time) != 0) return std::nullopt;
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace pysample::os
