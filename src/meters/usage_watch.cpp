#include "usage_watch.hpp"

#include <bit>
#include <thread>

#include "pysample/capture/environment.hpp"
#include "pysample/capture/target.hpp"
#include "pysample/os/memory_map.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;
using profile::Counter;

constexpr auto kUsageInterval = 100ms;
constexpr auto kSteadyInterval = 300ms;
// The readings are thinned along with the ticks, up to this interval.
constexpr auto kLongestInterval = 1s;
// Once the resident memory has fallen by this much, the program has large temporaries. While its
// peak rises, a short run then needs more readings, so that some of them find the level between two
// temporaries.
constexpr double kTemporaryKiB = 32 << 10;
constexpr auto kIntervalWithTemporaries = 20ms;
constexpr std::uint64_t kReadingsOfShortRun = 400;
// The threads' own times change slowly, and come with every fifth reading.
constexpr std::uint64_t kThreadTimesEvery = 5;
// Only threads that ran or waited for longer than this count towards the process's cores, since an
// idle helper thread may keep the affinity that the process had before it bound itself.
constexpr auto kBusy = 5ms;

std::uint64_t micros(std::chrono::nanoseconds time) {
  return static_cast<std::uint64_t>(time / 1us);
}

std::chrono::microseconds with_children(const Totals& totals) {
  const std::chrono::microseconds own(totals.usage[Counter::UserTime] +
                                      totals.usage[Counter::SystemTime]);
  return own + totals.children_time;
}

// The kernel tells the peak of an exiting process only once it has freed the memory. A process that
// is killed while it grows would otherwise keep the peak of its last reading.
std::uint64_t await_final_peak_kib(pid_t child) {
  const auto deadline = Clock::now() + 500ms;
  for (;; std::this_thread::sleep_for(500us)) {
    const std::uint64_t peak = resources::final_peak_kib(child);
    if (peak != 0 || Clock::now() >= deadline) return peak;
  }
}

}  // namespace

UsageWatch::UsageWatch(const Subject& subject, SharedUsage& shared, const Sighting& first)
    : subject_(subject),
      pid_(subject.target->pid),
      shared_(shared),
      recording_(shared.recordings
                     .try_emplace(subject.recording,
                                  SharedUsage::Recording{resources::SharedPages(subject.is_rank)})
                     .first->second),
      allowance_(resources::allowance_of(pid_, capture::environment_of(pid_))),
      meter_(pid_, allowance_.throttling_file) {
  resources::copy_counters(subject.stat, totals_.usage);
  const os::Stat stat = meter_.read(totals_.usage).value_or(subject.stat);
  const bool is_new = os::began_after_us(stat);
  bool counts_from_start = false;
  if (const auto earlier = shared.carried.extract({pid_, stat.start_ticks})) {
    base_ = earlier.mapped();
    carried_time_ = with_children(base_);
  } else {
    ++shared.process_count;
    counts_from_start = is_new && !subject.is_late;
    if (!counts_from_start) base_ = {totals_.usage, stat.children_time};
  }
  totals_.children_time = base_.children_time;
  base_.usage[Counter::ThrottledTime] = totals_.usage[Counter::ThrottledTime];
  base_.usage[Counter::RunQueueTime] = base_.usage[Counter::ContextSwitches] = 0;
  if (!counts_from_start) {
    for (const Sighting::Thread& thread : first.threads)
      threads_[thread.key] = {thread.schedule, thread.schedule};
  }

  meter_.read_memory(totals_.usage);
  using Origin = resources::SharedPages::Origin;
  const Origin origin = !subject_.target->is_fork ? Origin::Exec
                        : is_new                  ? Origin::NewFork
                                                  : Origin::OldFork;
  recording_.pages.add(this, pid_, totals_.usage, origin, first.time);
  has_walked_others_ = origin == Origin::OldFork;
}

void UsageWatch::count_threads(const Sighting& sighting, Batch& batch) {
  for (const auto& [key, tid, now, has_ended] : sighting.threads) {
    ThreadUsage& thread = threads_[key];
    const os::Schedule before = std::exchange(thread.counted, now);
    const auto on_cpu = now.on_cpu - before.on_cpu;
    const auto waiting = now.waiting - before.waiting;
    on_cpu_ += on_cpu;
    unread_cpu_ += on_cpu;
    run_queue_ += waiting;
    unread_run_queue_ += waiting;
    slices_ += now.slices - before.slices;
    thread.tid = tid;
    thread.unjudged += on_cpu + waiting;
    thread.has_new_times = thread.has_new_times || before != now;
    if (!has_ended) continue;
    report_times(key, thread, batch);
    threads_.erase(key);
  }
}

std::optional<os::Stat> UsageWatch::read_totals() {
  const auto stat = meter_.read(totals_.usage);
  if (!stat) return std::nullopt;
  unread_cpu_ = {};
  was_read_ = true;
  const auto before = std::exchange(totals_.children_time, stat->children_time);
  shared_.children.add_reaped(subject_.recording, stat->children_time - before);
  return stat;
}

Watch::Plan UsageWatch::read(const Sighting& sighting, Batch& batch) {
  const profile::Usage before = totals_.usage;
  // An exiting process has no memory to read. Its last figures must not pass for new ones, since
  // the others may have been walked after it freed its pages.
  const bool has_memory = read_totals().value_or(os::Stat()).resident_kib != 0;
  const auto has_moved = [&](Counter counter) { return totals_.usage[counter] != before[counter]; };
  if (has_moved(Counter::MinorFaults) || has_moved(Counter::ResidentKiB))
    meter_.read_memory(totals_.usage);
  const Clock::duration gap = std::min<Clock::duration>(
      gap_after(before, sighting.time) * (1 << sighting.halvings), kLongestInterval);
  recording_.watches.insert(this);
  if ((has_memory && recording_.pages.update(this, totals_.usage, sighting.time)) ||
      std::exchange(has_walked_others_, false)) {
    for (UsageWatch* watch : recording_.watches) watch->report_usage(sighting.tick, batch);
  } else {
    report_usage(sighting.tick, batch);
  }
  report_cores(sighting.tick, batch);
  report_competitors(sighting, batch);
  if (readings_ < kThreadTimesEvery || readings_ % kThreadTimesEvery == 0) {
    for (auto& [key, thread] : threads_) report_times(key, thread, batch);
  }
  ++readings_;
  return {next_multiple(sighting.time, gap), has_memory && recording_.pages.awaits_walk()};
}

Clock::duration UsageWatch::gap_after(const profile::Usage& before, Clock::time_point now) {
  const profile::Usage& usage = totals_.usage;
  const auto has_moved = [&](Counter counter) { return usage[counter] != before[counter]; };
  has_temporaries_ = has_temporaries_ ||
                     before(Counter::ResidentKiB) - usage(Counter::ResidentKiB) > kTemporaryKiB;
  if (has_moved(Counter::PeakResidentKiB)) last_rise_ = now;
  if (has_temporaries_ && now - last_rise_ < kSteadyInterval && readings_ < kReadingsOfShortRun)
    return kIntervalWithTemporaries;
  const bool is_steady = readings_ >= kThreadTimesEvery && !has_moved(Counter::PeakResidentKiB) &&
                         !has_moved(Counter::BytesRead) && !has_moved(Counter::BytesWritten);
  return is_steady ? kSteadyInterval : kUsageInterval;
}

void UsageWatch::finish(const Sighting& sighting, Batch& batch) {
  profile::Usage& usage = totals_.usage;
  const auto stat = read_totals();
  meter_.read_memory(usage);
  if (!stat) {
    // The process has been reaped, but its threads' CPU times were read at its last tick. Those are
    // also finer than the kernel's counters, which matters in a short life.
    const std::uint64_t by_threads =
        base_.usage[Counter::UserTime] + base_.usage[Counter::SystemTime] + micros(on_cpu_);
    usage[Counter::UserTime] =
        std::max(usage[Counter::UserTime] + (was_read_ ? micros(unread_cpu_) : 0),
                 by_threads - std::min(by_threads, usage[Counter::SystemTime]));
  }
  // A process has no memory that can be read while it exits, and also in the middle of exec.
  const bool has_exited =
      !stat || (os::exec_token_address(pid_) == 0 &&
                os::process_stat(pid_).value_or(os::Stat{.is_exiting = true}).is_exiting);
  if (has_exited) {
    usage[Counter::HasExited] = 1;
  } else {
    // A process that has become another program than Python never comes back for its totals.
    if (std::has_single_bit(shared_.carried.size()))
      std::erase_if(shared_.carried,
                    [](const auto& entry) { return !os::cpu_time(entry.first.first); });
    shared_.carried[{pid_, stat->start_ticks}] = totals_;
    // A fork that has called exec may never get another reading, and must not keep its memory.
    if (subject_.target->is_fork && !stat->is_fork) usage[Counter::ResidentKiB] = 0;
  }
  if (has_exited && pid_ == shared_.own_child && shared_.process_count == 1) {
    usage[Counter::PeakResidentKiB] =
        std::max(usage[Counter::PeakResidentKiB], await_final_peak_kib(pid_));
  }
  report_usage(sighting.tick, batch);
  recording_.pages.remove(this);
  recording_.watches.erase(this);
}

std::chrono::microseconds UsageWatch::time_for_ancestor() const {
  return with_children(totals_) - carried_time_;
}

void UsageWatch::report_usage(TickNumber tick, Batch& batch) {
  profile::Usage usage = totals_.usage;
  recording_.pages.copy_shares(this, usage);
  usage[Counter::RunQueueTime] = micros(run_queue_);
  usage[Counter::ContextSwitches] = slices_;
  usage.subtract_totals(base_.usage);
  batch.readings.push_back({tick, subject_.target.get(), usage});
}

void UsageWatch::report_cores(TickNumber tick, Batch& batch) {
  std::vector<pid_t> busy;
  if (readings_ == 0) busy.push_back(pid_);
  for (auto& [key, thread] : threads_) {
    if (std::exchange(thread.unjudged, {}) > kBusy) busy.push_back(thread.tid);
  }
  auto cores = resources::cores_of(busy);
  if (cores.empty() || cores == allowance_.limits.cores) return;
  allowance_.limits.cores = std::move(cores);
  batch.readings.push_back({tick, subject_.target.get(), allowance_.limits});
}

void UsageWatch::report_competitors(const Sighting& sighting, Batch& batch) {
  for (profile::Competitor& competitor :
       recording_.competitors.update(std::exchange(unread_run_queue_, {}), allowance_.limits.cores,
                                     subject_.job, sighting.time))
    batch.readings.push_back({sighting.tick, subject_.target.get(), std::move(competitor)});
}

void UsageWatch::report_times(capture::ThreadKey key, ThreadUsage& thread, Batch& batch) {
  if (!std::exchange(thread.has_new_times, false)) return;
  batch.thread_times.push_back({subject_.target.get(),
                                key,
                                {micros(thread.counted.on_cpu - thread.first.on_cpu),
                                 micros(thread.counted.waiting - thread.first.waiting)}});
}

}  // namespace pysample::meters
