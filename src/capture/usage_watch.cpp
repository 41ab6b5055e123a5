#include "usage_watch.hpp"

#include <thread>

#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;
using profile::Counter;

constexpr auto kUsageInterval = 100ms;
constexpr auto kSteadyInterval = 300ms;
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

bool began_after_us(pid_t pid) {
  static const auto own = os::process_stat(::getpid()).value_or(os::ProcessStat{}).start_ticks;
  return os::process_stat(pid).value_or(os::ProcessStat{}).start_ticks >= own;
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

UsageWatch::UsageWatch(const Target& target, SharedUsage& shared_usage, Batch& batch)
    : target_(target),
      shared_usage_(shared_usage),
      batch_(batch),
      limits_(target.allowance.limits),
      meter_(target.pid, target.allowance.throttling_file) {
  meter_.read(usage_);
  if (const auto earlier = shared_usage.at_exec.extract(target.pid)) {
    base_ = earlier.mapped();
  } else {
    ++shared_usage.process_count;
    counts_from_process_start_ = began_after_us(target.pid);
    if (!counts_from_process_start_) base_ = usage_;
  }
  base_[Counter::ThrottledTime] = usage_[Counter::ThrottledTime];
  base_[Counter::RunQueueTime] = base_[Counter::ContextSwitches] = 0;
}

void UsageWatch::add_thread(const ThreadSampler& thread) {
  if (readings_ == 0 && !counts_from_process_start_)
    threads_[thread.ids().key] = {thread.schedule(), thread.schedule()};
}

void UsageWatch::collect(const ThreadSampler& thread) {
  ThreadUsage& usage = threads_[thread.ids().key];
  const os::Schedule& now = thread.schedule();
  const os::Schedule before = std::exchange(usage.counted, now);
  if (before == now) return;
  const auto on_cpu = now.on_cpu - before.on_cpu;
  const auto waiting = now.waiting - before.waiting;
  unread_cpu_ += on_cpu;
  run_queue_ += waiting;
  slices_ += now.slices - before.slices;
  usage.has_new_times = true;
  if (on_cpu + waiting > kBusy) busy_.push_back(thread.ids().tid);
}

void UsageWatch::report_times(const ThreadSampler& thread) {
  auto& [first, counted, has_new_times] = threads_[thread.ids().key];
  if (!std::exchange(has_new_times, false)) return;
  batch_.thread_times.push_back(
      {thread.ids().key,
       {micros(counted.on_cpu - first.on_cpu), micros(counted.waiting - first.waiting)}});
}

void UsageWatch::end_thread(const ThreadSampler& thread) {
  collect(thread);
  report_times(thread);
  threads_.erase(thread.ids().key);
}

void UsageWatch::update(Threads threads, TickNumber tick, Clock::time_point now) {
  if (now < next_reading_) return;
  next_reading_ = now + kUsageInterval;
  for (const auto& thread : threads) collect(*thread);
  if (readings_ > 0 && unread_cpu_ == 0ns) return;

  const profile::Usage before = usage_;
  if (meter_.read(usage_)) unread_cpu_ = {};
  // Only `finish` may report the exit, since that ends the process's readings.
  usage_[Counter::HasExited] = 0;
  const auto has_moved = [&](Counter counter) { return usage_(counter) != before(counter); };
  if (readings_ == 0 || has_moved(Counter::MinorFaults)) meter_.read_peak(usage_);
  const bool is_steady = readings_ >= kThreadTimesEvery && !has_moved(Counter::PeakResidentKiB) &&
                         !has_moved(Counter::BytesRead) && !has_moved(Counter::BytesWritten);
  if (is_steady) next_reading_ = now + kSteadyInterval;
  has_temporaries_ = has_temporaries_ ||
                     before(Counter::ResidentKiB) - usage_(Counter::ResidentKiB) > kTemporaryKiB;
  if (has_moved(Counter::PeakResidentKiB)) last_rise_ = now;
  if (has_temporaries_ && now - last_rise_ < kSteadyInterval && readings_ < kReadingsOfShortRun)
    next_reading_ = now + kIntervalWithTemporaries;
  report(tick);
  if (readings_ == 0) busy_.push_back(target_.pid);
  auto cores = resources::cores_of(busy_);
  if (!cores.empty() && cores != limits_.cores) {
    limits_.cores = std::move(cores);
    batch_.readings.push_back({tick, &target_, limits_});
  }
  if (readings_ < kThreadTimesEvery || readings_ % kThreadTimesEvery == 0) {
    for (const auto& thread : threads) report_times(*thread);
  }
  busy_.clear();
  ++readings_;
}

void UsageWatch::finish(TickNumber tick) {
  if (!meter_.read(usage_)) {
    // The process has been reaped, but its threads' CPU times were read at the last tick.
    usage_[Counter::UserTime] += micros(unread_cpu_);
    usage_[Counter::HasExited] = 1;
  }
  meter_.read_peak(usage_);
  os::ProcessMemory memory(target_.pid);
  const bool has_memory = os::exec_token_address(target_.pid) != 0;
  // A process has no memory that can be read while it exits, and also in the middle of exec.
  if (!has_memory &&
      os::process_stat(target_.pid).value_or(os::ProcessStat{.is_exiting = true}).is_exiting) {
    usage_[Counter::HasExited] = 1;
  } else if (!target_.runs_same_program(memory)) {
    shared_usage_.at_exec[target_.pid] = usage_;
  }
  if (target_.pid == shared_usage_.own_child && shared_usage_.process_count == 1 &&
      usage_(Counter::HasExited) != 0) {
    usage_[Counter::PeakResidentKiB] =
        std::max(usage_[Counter::PeakResidentKiB], await_final_peak_kib(target_.pid));
  }
  report(tick);
}

void UsageWatch::report(TickNumber tick) {
  usage_[Counter::RunQueueTime] = micros(run_queue_);
  usage_[Counter::ContextSwitches] = slices_;
  profile::Usage usage = usage_;
  usage.subtract_totals(base_);
  batch_.readings.push_back({tick, &target_, usage});
}

}  // namespace pysample::capture
