#include "follower.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;
using Duration = capture::Clock::duration;
using Reason = capture::Refusal::Reason;

constexpr Duration kShortestPause = 1ms;
// A program may run thousands of short compiled children. If one of them turns into Python, this is
// still soon enough for the next tick at the default rate.
constexpr Duration kShortestPauseForChildProgram = 4ms;
constexpr Duration kLongestLookPause = 50ms;
constexpr Duration kLongestInspectionPause = 2s;
// CPU time moves in jumps of up to 10 ms, too coarse to tell whether a new process has run.
constexpr Duration kNewProcessAge = 50ms;
// Listing a thread's children takes about 10 µs, so this pause limits the cost to 0.2% of a core.
constexpr Duration kPausePerThread = 5ms;
// Python itself needs a few milliseconds to start its interpreter. A program that has used the
// first of these times without one computes on its own, and the second is too much to leave
// unexplained.
constexpr Duration kCpuOfHost = 30ms;
constexpr Duration kCpuOfLatePython = 100ms;
constexpr Duration kChildrenReportInterval = 1s;
constexpr Duration kOutsideSearchInterval = 100ms;
constexpr Duration kJobSearchInterval = 1s;
// Processes that remain after the program get this long to end, or to finish a double fork.
constexpr Duration kSurvivorGrace = 100ms;
constexpr Duration kSurvivorPoll = 10ms;

// At most an eighth of a process's life passes before we notice that it has become Python.
Duration back_off(Duration age, Duration longest) {
  constexpr int kAgePerPause = 8;
  return std::clamp(age / kAgePerPause, kShortestPause, longest);
}

// The helper processes of multiprocessing end by themselves, soon after the program.
bool is_multiprocessing_helper(pid_t pid) {
  return std::ranges::any_of(os::command_line(pid), [](const std::string& word) {
    return word.starts_with("from multiprocessing.") &&
           !word.starts_with("from multiprocessing.spawn");
  });
}

// A name that the ranks of one job share, and that no other process of the host has.
std::string job_on_host(const Recordings::Recording& recording) {
  const auto& placement = recording.placement;
  return placement && !placement->job.empty() ? short_job_id(placement->job)
                                              : fmt::format("{}.{}", ::getpid(), recording.id);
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

Follower::Follower(pid_t root, const std::string& job, const capture::Options& options, Parts parts)
    : root_(root),
      self_(::getpid()),
      options_(options),
      parts_(parts),
      root_ended_(root == self_),
      refused_{root, {Reason::Gone}} {
  if (!job.empty()) {
    job_.emplace(job);
    search_outside(Clock::now());
    return;
  }
  watch(root, {}, Clock::now());
  if (!options.finds_children) return;
  outside_.emplace(root, options.own_child == root,
                   [this](pid_t pid) { return recording_of(pid); });
  expect_births();
}

void Follower::update(const capture::News& news, Clock::time_point now) {
  for (const auto& child : news.children)
    watch_child(child.pid, recording_of(child.parent).value_or(nullptr), child.time);
  for (const auto& ended : news.without_python) {
    if (const auto entry = sampled_.find(ended.pid); entry != sampled_.end())
      watch(ended.pid, entry->second.origin, ended.time);
  }
  for (const auto& departure : news.departures) {
    const auto entry = sampled_.extract(departure.pid);
    if (!entry) continue;
    watched_.erase(departure.pid);
    expect_births();
    watch(departure.pid, entry.mapped().origin, departure.time);
  }
  // A look can find children that are due at once.
  while (next_due_ <= now) look_at_watched(now);
  if (news.has_births) expect_births();
  if (next_search_ <= now) search_outside(now);
  if (next_children_report_ <= now) {
    next_children_report_ = now + kChildrenReportInterval;
    for (auto& [recording, children] : children_) children.report(now);
  }
}

void Follower::report_last_of_children() {
  // The children that have gone must explain their time first.
  std::erase_if(watched_, [](const auto& entry) { return !os::cpu_time(entry.first); });
  for (auto& [recording, children] : children_) children.report(Clock::now());
}

std::optional<Follower::Recording*> Follower::recording_of(pid_t pid) const {
  if (const auto entry = sampled_.find(pid); entry != sampled_.end())
    return entry->second.origin.recording;
  // A launched program is in pysample's process group, so pysample stands for it.
  if (pid == root_ || (pid == self_ && options_.own_child != 0)) return root_recording_;
  if (const auto entry = watched_.find(pid); entry != watched_.end())
    return entry->second.origin.recording;
  return std::nullopt;
}

void Follower::expect_births() {
  if (outside_) next_search_ = std::min(next_search_, last_search_ + kOutsideSearchInterval);
}

void Follower::search_outside(Clock::time_point now) {
  if (job_) {
    for (const pid_t pid : job_->new_roots()) watch_child(pid, nullptr, now);
    next_search_ = now + kJobSearchInterval;
  }
  if (!outside_) return;
  for (const OutsideSearch::Found& found : outside_->search()) {
    if (found.left_out) {
      left_out_[*found.left_out].push_back(found.pid);
      continue;
    }
    if (found.is_spawned) spawned_.insert(found.pid);
    watch_child(found.pid, found.inherited, now);
  }
  // The sampler tells of new processes, but only at its ticks.
  const bool is_told = !sampled_.empty() && options_.interval <= kOutsideSearchInterval;
  const bool can_wait = is_told && !outside_->has_candidates();
  last_search_ = now;
  next_search_ = can_wait ? Clock::time_point::max() : now + kOutsideSearchInterval;
}

void Follower::find_survivors() {
  if (!outside_) return;
  const auto deadline = Clock::now() + kSurvivorGrace;
  std::vector<pid_t> survivors;
  const auto consider = [&](pid_t pid) {
    // The launcher waits for spawned workers, which may take a moment longer than their parent.
    if (pid != root_ && !spawned_.contains(pid) && looks_like_python(pid) &&
        !is_multiprocessing_helper(pid))
      survivors.push_back(pid);
  };
  for (;; std::this_thread::sleep_for(kSurvivorPoll)) {
    search_outside(Clock::now());
    survivors.clear();
    for (const auto& [pid, process] : sampled_) consider(pid);
    for (const auto& [pid, process] : watched_) {
      if (!sampled_.contains(pid)) consider(pid);
    }
    if ((survivors.empty() && left_out_.empty()) || Clock::now() >= deadline) break;
  }
  left_out_[LeftOut::Reason::StillRunning] = std::move(survivors);
}

std::vector<LeftOut> Follower::take_left_out() {
  std::vector<LeftOut> all;
  for (auto& [reason, pids] : std::exchange(left_out_, {})) {
    std::erase_if(pids, [](pid_t pid) { return os::has_ended(pid); });
    if (!pids.empty()) all.push_back({reason, std::move(pids)});
  }
  return all;
}

void Follower::watch(pid_t pid, Origin origin, Clock::time_point known_since) {
  const auto [entry, is_new] = watched_.try_emplace(pid);
  if (!is_new) return;
  Watched& process = entry->second;
  process.origin = origin;
  process.known_since = process.since = known_since;
  next_due_ = {};
  if (origin.recording == nullptr || sampled_.contains(pid)) return;
  process.program.emplace(children_.at(origin.recording), pid);
  if (origin.ancestor != nullptr) process.account.emplace(parts_.ledger, origin.ancestor->id, pid);
}

void Follower::watch_child(pid_t pid, Recording* recording, Clock::time_point known_since) {
  if (pid != self_ && !sampled_.contains(pid)) watch(pid, {recording, recording}, known_since);
}

std::size_t Follower::watch_children(pid_t pid, Recording* recording,
                                     Clock::time_point known_since) {
  const auto threads = os::thread_ids(pid);
  for (const pid_t tid : threads) {
    for (const pid_t child : os::children_of_thread(pid, tid))
      watch_child(child, recording, known_since);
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
  // The first look stands for the tick that found the process.
  const bool is_first = !process.cpu_time;
  const Clock::time_point time = is_first ? process.known_since : now;
  const auto cpu = os::cpu_time(pid);
  const bool ran = is_first || cpu != process.cpu_time || now - process.since < kNewProcessAge;
  if (ran) {
    const auto stat = cpu ? os::process_stat(pid) : std::nullopt;
    if (cpu) process.cpu_time = cpu;
    if (!stat || stat->has_process_ended()) {
      if (cpu) count_work(process, false, time);
      if (process.program) process.program->note_end(now);
      if (pid == root_) root_ended_ = true;
      return false;
    }
    if (is_first && process.account && !os::began_after_us(*stat))
      process.account->explain(process.cpu_time.value_or(0ns) + stat->children_time);
    note_change(pid, process, *stat, now);
  }
  if (needs_inspection(pid, process, now) && !inspect(pid, process, now)) return false;
  if (process.refusal && !process.has_new_mappings)
    process.cpu_without_python = process.cpu_time.value_or(0ns);
  const bool is_starting = process.refusal == Reason::Starting;
  count_work(process, process.stat.state == 'R' && !is_starting, time);
  const bool wants_children = ran && (options_.finds_children || !sampled_.contains(pid));
  const std::size_t threads =
      wants_children ? watch_children(pid, process.origin.recording, time) : 0;
  const Duration longest = std::max(kLongestLookPause, kPausePerThread * static_cast<int>(threads));
  const bool is_child_program = process.program && process.refusal == Reason::NotPython;
  // A rank that shares its core starts more slowly, and is sampled less often.
  const double crowding = std::max(1 / options_.budget_cores.value_or(1), 1.0);
  const auto shortest = std::chrono::duration_cast<Duration>(kShortestPause * crowding);
  process.next_look = now + std::max({back_off(now - process.since, longest), shortest,
                                      is_child_program ? kShortestPauseForChildProgram : 0ms});
  return true;
}

void Follower::note_change(pid_t pid, Watched& process, const os::Stat& stat,
                           Clock::time_point now) {
  process.ran_since_inspection = true;
  // The kernel gives the size as 0 once the main thread has exited.
  if (std::exchange(process.stat, stat).mapped_bytes != stat.mapped_bytes || stat.mapped_bytes == 0)
    process.has_new_mappings = true;
  if (std::string executable = os::executable_path(pid); executable != process.executable) {
    process.executable = std::move(executable);
    process.since = process.next_inspection = now;
    process.refusal.reset();
  }
}

void Follower::count_work(Watched& process, bool is_runnable, Clock::time_point time) {
  if (!process.program) return;
  const auto used = process.program->note_look(process.cpu_time.value_or(0ns), is_runnable, time);
  if (process.account) process.account->explain(used);
}

bool Follower::needs_inspection(pid_t pid, const Watched& process, Clock::time_point now) {
  // The samples of this process lack their Python frames for as long as it is not inspected.
  if (process.has_new_mappings && sampled_.contains(pid)) return true;
  if (!process.ran_since_inspection || now < process.next_inspection) return false;
  // No interpreter is loaded without a change in the size of the address space.
  return process.has_new_mappings || process.refusal != Reason::NotPython ||
         is_likely_host(pid, process);
}

// Whether to sample a process before it has an interpreter. Beneath a sampled process there is no
// need, since its time is told as that of a child program.
bool Follower::is_likely_host(pid_t pid, const Watched& process) {
  if (options_.own_child == 0 || process.origin.ancestor != nullptr || sampled_.contains(pid) ||
      process.cpu_time < kCpuOfHost)
    return false;
  return process.refusal == Reason::Starting ||
         (process.refusal == Reason::NotPython && hosts_.includes(pid, process.executable));
}

bool Follower::inspect(pid_t pid, Watched& process, Clock::time_point now) {
  using capture::WithoutPython;
  process.ran_since_inspection = process.has_new_mappings = false;
  auto result = capture::inspect(
      pid, options_, is_likely_host(pid, process) ? WithoutPython::Accept : WithoutPython::Refuse);
  const auto* refusal = std::get_if<capture::Refusal>(&result);
  if (refusal != nullptr) {
    if (importance(refusal->reason) > importance(refused_.refusal.reason))
      refused_ = {pid, *refusal};
    if (refusal->reason == Reason::Starting && process.refusal != Reason::Starting)
      process.since = now;
    process.refusal = refusal->reason;
  }
  process.next_inspection = now + back_off(now - process.since, kLongestInspectionPause);
  // A refused process is still watched, since one in the middle of exec also seems gone.
  return refusal != nullptr ||
         sample(std::get<std::shared_ptr<capture::Target>>(std::move(result)), process, now);
}

bool Follower::sample(std::shared_ptr<capture::Target> target, Watched& process,
                      Clock::time_point now) {
  const pid_t pid = target->pid;
  const bool has_python = target->has_python();
  const os::Address runtime = target->runtime.interpreters;
  const auto earlier = sampled_.find(pid);
  if (earlier != sampled_.end() && earlier->second.runtime == runtime) return false;
  Recording* const recording =
      parts_.recordings.choose(parts_.recorder, *target, process.origin.recording);
  if (recording == nullptr || recording->write_failed) return true;

  const bool is_late = earlier == sampled_.end() && process.cpu_without_python >= kCpuOfLatePython;
  if (is_late && has_python && options_.own_child != 0 && process.origin.recording == nullptr &&
      !std::exchange(has_told_of_late_python_, true)) {
    notices_.push_back({capture::Notice::Kind::LatePython, pid,
                        fmt::format("{:.1f}", Seconds(process.cpu_time.value_or(0ns)).count())});
  }
  if (process.program) {
    if (!is_late) process.program->withdraw();
    process.program->note_end(now);
  }
  // The meter's account explains all of the process's time, also that before now.
  if (process.account) process.account->forget();
  process.program.reset();
  process.account.reset();

  process.origin.recording = recording;
  sampled_[pid] = {process.origin, runtime};
  children_.try_emplace(recording, recording->id, parts_.recorder,
                        options_.finds_children ? &parts_.ledger : nullptr);
  if (outside_) outside_->note_sampled(*target, recording);
  if (pid == root_) root_recording_ = recording;
  const Recording* ancestor = process.origin.ancestor;
  auto meter =
      parts_.meters.meter_for({target, process.stat, recording->id,
                               ancestor != nullptr ? std::optional(ancestor->id) : std::nullopt,
                               is_late, job_on_host(*recording), recording->placement.has_value()});
  parts_.sampler.add({std::move(target), recording->id, std::move(meter), process.known_since});
  if (options_.finds_children) watch_children(pid, recording, now);
  return !has_python;
}

}  // namespace pysample::job
