#include "follower.hpp"

#include <unistd.h>

#include <algorithm>
#include <ctime>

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

// At most an eighth of a process's life passes before we notice that it has become Python.
Duration back_off(Duration age, Duration longest) {
  constexpr int kAgePerPause = 8;
  return std::clamp(age / kAgePerPause, kShortestPause, longest);
}

// The CPU time of all the process's threads, without reading /proc. Empty if the process is gone.
std::optional<std::chrono::nanoseconds> cpu_time(pid_t pid) {
  clockid_t clock{};
  timespec time{};
  if (::clock_getcpuclockid(pid, &clock) != 0 || ::clock_gettime(clock, &time) != 0) {
    return std::nullopt;
  }
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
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
  const auto cpu = cpu_time(pid);
  const bool ran = cpu != process.cpu_time || now - process.since < kNewProcessAge;
  if (!cpu || (ran && has_ended(pid))) {
    note_gone(pid);
    return false;
  }
  process.cpu_time = *cpu;
  if (ran) {
    process.ran_since_inspection = true;
    if (std::string executable = os::executable_path(pid); executable != process.executable) {
      process.executable = std::move(executable);
      process.since = process.next_inspection = now;
    }
  }
  if (process.ran_since_inspection && now >= process.next_inspection &&
      !inspect(pid, process, now)) {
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

void Follower::note_gone(pid_t pid) {
  if (pid == root_) root_ended_ = true;
}

}  // namespace pysample::job
