#include "follower.hpp"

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
constexpr Duration kOutsideSearchInterval = 100ms;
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
  if (!options.finds_children) return;
  outside_.emplace(root, options.own_child == root,
                   [this](pid_t pid) { return recording_of(pid); });
  next_search_ = Clock::now() + kOutsideSearchInterval;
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
  if (next_search_ <= now) search_outside(now);
}

std::optional<Follower::Recording*> Follower::recording_of(pid_t pid) const {
  if (const auto entry = sampled_.find(pid); entry != sampled_.end()) return entry->second;
  // A launched program is in pysample's process group, so pysample stands for it.
  if (pid == root_ || (pid == self_ && options_.own_child != 0)) return root_recording_;
  if (const auto entry = watched_.find(pid); entry != watched_.end())
    return entry->second.inherited;
  return std::nullopt;
}

void Follower::search_outside(Clock::time_point now) {
  if (!outside_) return;
  next_search_ = now + kOutsideSearchInterval;
  for (const OutsideSearch::Found& found : outside_->search()) {
    if (found.left_out) {
      left_out_[*found.left_out].push_back(found.pid);
      continue;
    }
    if (found.is_spawned) spawned_.insert(found.pid);
    watch(found.pid, found.inherited, now + kForkGrace);
  }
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
    for (const auto& [pid, recording] : sampled_) consider(pid);
    for (const auto& [pid, process] : watched_) consider(pid);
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
  if (!cpu || (ran && os::has_ended(pid))) {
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
  auto& target = std::get<std::shared_ptr<capture::Target>>(result);
  if (outside_) outside_->note_sampled(*target, recording);
  if (pid == root_) root_recording_ = recording;
  sampler_.add(std::move(target), recording->id);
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
