#include "follower.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;
using Duration = capture::Clock::duration;
using Reason = capture::Refusal::Reason;

// A new child is left alone for this long: it may be about to exec a setuid program, which would
// not get its privileges under ptrace.
constexpr Duration kForkGrace = 10ms;
constexpr Duration kShortestPause = 1ms;
constexpr Duration kLongestLookPause = 50ms;
constexpr Duration kLongestInspectionPause = 2s;
// CPU time moves in jumps of up to 10 ms, too coarse to tell whether a new process has run.
constexpr Duration kNewProcessAge = 50ms;
// Listing a thread's children takes about 10 µs, so this pause limits the cost to 0.2% of a core.
constexpr Duration kPausePerThread = 5ms;
// A compiled child computes if it has a CPU for a quarter of a span of at least this length.
constexpr Duration kShortestBusySpan = 10ms;
constexpr int kBusyDivisor = 4;
constexpr Duration kChildrenReportInterval = 1s;

// At most an eighth of a process's life passes before we notice that it has become Python.
Duration back_off(Duration age, Duration longest) {
  constexpr int kAgePerPause = 8;
  return std::clamp(age / kAgePerPause, kShortestPause, longest);
}

bool has_ended(pid_t pid) {
  const auto stat = os::process_stat(pid);
  // A main thread that has exited is a zombie while the other threads live on.
  return !stat || (stat->state == 'Z' && os::thread_ids(pid).size() <= 1);
}

int importance(Reason reason) {
  switch (reason) {
    case Reason::Stripped:
    case Reason::Unsupported:
      return 4;
    case Reason::NoPermission:
      return 3;
    case Reason::Starting:
      return 2;
    case Reason::NotPython:
      return 1;
    case Reason::Gone:
      break;
  }
  return 0;
}

}  // namespace

Follower::Follower(pid_t root, const capture::Options& options, capture::Sampler& sampler,
                   recorder::Recorder& recorder, Recordings& recordings)
    : root_(root),
      self_(::getpid()),
      options_(options),
      sampler_(sampler),
      recorder_(recorder),
      recordings_(recordings),
      root_ended_(root == self_),
      refused_{root, {Reason::Gone}} {
  watch(root, nullptr, Clock::now());
}

void Follower::update(const capture::News& news, Clock::time_point now) {
  for (const auto& [pid, parent] : news.children) {
    const auto entry = sampled_.find(parent);
    watch(pid, entry != sampled_.end() ? entry->second : nullptr, now + kForkGrace);
  }
  for (const pid_t pid : news.departures) {
    if (const auto entry = sampled_.extract(pid)) watch(pid, entry.mapped(), now);
  }
  // A look can find children that are due at once.
  while (next_due_ <= now) look_at_watched(now);
}

void Follower::watch(pid_t pid, Recording* inherited, Clock::time_point first_look) {
  if (pid == self_ || sampled_.contains(pid)) return;
  if (watched_.try_emplace(pid, Watched{inherited, first_look, first_look, first_look}).second) {
    next_due_ = std::min(next_due_, first_look);
  }
}

std::size_t Follower::watch_children(pid_t pid, Recording* inherited,
                                     Clock::time_point first_look) {
  const auto threads = os::thread_ids(pid);
  for (const pid_t tid : threads) {
    for (const pid_t child : os::children_of_thread(pid, tid)) watch(child, inherited, first_look);
  }
  return threads.size();
}

void Follower::look_at_watched(Clock::time_point now) {
  next_due_ = Clock::time_point::max();
  for (auto entry = watched_.begin(); entry != watched_.end();) {
    auto& [pid, process] = *entry;
    if (process.next_look <= now && !look(pid, process, now)) {
      entry = watched_.erase(entry);
    } else {
      next_due_ = std::min(next_due_, process.next_look);
      ++entry;
    }
  }
}

bool Follower::look(pid_t pid, Watched& process, Clock::time_point now) {
  const auto cpu = os::cpu_time(pid);
  const bool ran = cpu != process.cpu_time || now - process.since < kNewProcessAge;
  if (!cpu || (ran && has_ended(pid))) {
    note_work(pid, process, cpu.value_or(process.cpu_time), now, true);
    note_gone(pid);
    return false;
  }
  note_work(pid, process, *cpu, now, false);
  if (ran) {
    process.ran_since_inspection = true;
    if (std::string executable = os::executable_path(pid); executable != process.executable) {
      process.executable = std::move(executable);
      process.since = process.next_inspection = now;
    }
  }
  if (process.ran_since_inspection && now >= process.next_inspection &&
      !inspect(pid, process, now)) {
    note_work(pid, process, *cpu, now, true);
    return false;
  }
  const std::size_t threads = ran ? watch_children(pid, process.inherited, now) : 0;
  const Duration longest = std::max(kLongestLookPause, kPausePerThread * static_cast<int>(threads));
  process.next_look = now + back_off(now - process.since, longest);
  return true;
}

bool Follower::inspect(pid_t pid, Watched& process, Clock::time_point now) {
  process.ran_since_inspection = false;
  process.next_inspection = now + back_off(now - process.since, kLongestInspectionPause);
  auto result = capture::inspect(pid, options_);
  if (const auto* refusal = std::get_if<capture::Refusal>(&result)) {
    if (importance(refusal->reason) > importance(refused_.refusal.reason)) {
      refused_ = {pid, *refusal};
    }
    return true;  // Keep watching, since a process in the middle of exec also seems gone.
  }
  Recording* const recording = recordings_.choose(recorder_, pid, process.inherited);
  if (recording == nullptr || recording->write_failed) return true;
  sampler_.add(std::get<std::shared_ptr<capture::Target>>(std::move(result)), recording->id);
  sampled_.emplace(pid, recording);
  if (options_.finds_children) watch_children(pid, recording, now + kForkGrace);
  return false;
}

// Tells a recording when its compiled children begin to compute, and when they stop.
void Follower::note_work(pid_t pid, Watched& process, std::chrono::nanoseconds cpu,
                         Clock::time_point now, bool is_last) {
  const auto before = std::exchange(process.cpu_time, cpu);
  if (process.inherited == nullptr) return;
  Children& children = children_[process.inherited];
  if (before >= 0ns) children.cpu_time += cpu - before;
  if (process.span_start == Clock::time_point())
    std::tie(process.span_start, process.cpu_at_span_start) = std::pair(now, cpu);
  const Duration span = now - process.span_start;
  if (!is_last && span < kShortestBusySpan) return;
  const bool is_busy = !is_last && (cpu - process.cpu_at_span_start) * kBusyDivisor > span;
  std::tie(process.span_start, process.cpu_at_span_start) = std::pair(now, cpu);

  const bool has_changed = is_busy ? !children.busy.contains(pid) : children.busy.erase(pid) > 0;
  if (is_busy && has_changed) children.busy[pid] = os::process_name(pid);
  if (!has_changed && (!is_busy || now < children.next_report)) return;
  children.next_report = now + kChildrenReportInterval;
  recorder_.note_children(process.inherited->id,
                          {children.busy.empty() ? "" : children.busy.rbegin()->second,
                           static_cast<std::uint64_t>(children.cpu_time / 1us)},
                          now);
}

void Follower::note_gone(pid_t pid) {
  if (pid == root_) root_ended_ = true;
}

}  // namespace pysample::job
