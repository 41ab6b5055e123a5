#include "tick_loop.hpp"

#include <unistd.h>

#include <algorithm>

#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// With the 250 ms that a sample may be late, this keeps what a kill can lose under a second.
constexpr auto kFlushInterval = 600ms;
constexpr auto kLatestFlush = kFlushInterval + 100ms;
constexpr auto kLiveFlushInterval = 250ms;
// A batch of this size is still in the core's cache when it is named.
constexpr std::size_t kHandOverBytes = std::size_t{256} << 10;
// Beyond this the file system or the symbols cannot keep up, and ticks are dropped.
constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;
// Without a process to sample there is no deadline, so any long time will do.
constexpr auto kLongestSleep = 1s;
// The wall clock and the steady clock move apart only when the wall clock is set, or the host is
// suspended.
constexpr auto kWallCheckInterval = 1s;
constexpr auto kNegligibleOffset = 20us;
// How long a pause or the end of sampling waits for samples that are under way. Live commands wait
// longer, because `dump` prints the last samples.
constexpr auto kSettleTime = 10ms;
constexpr auto kLiveSettleTime = 250ms;
constexpr auto kSettlePoll = 1ms;
// A timed snapshot is late by the time for which pysample itself had the thread's core. It wakes
// this thread if that is on the same core, so the tick mostly need not wait this long.
constexpr auto kSnapshotDelay = 300us;

}  // namespace

TickLoop::TickLoop(const Options& options, BatchSink& sink, ReadingSource& readings,
                   const std::atomic<Snapshots>& snapshots)
    : sink_(sink),
      readings_(readings),
      snapshots_(snapshots),
      context_{options, [this](const Notice& notice) { notify(notice); }} {
  if (options.budget_cores) context_.halvings = budget_.emplace(*options.budget_cores).halvings();
}

void TickLoop::notify(const Notice& notice) {
  const unsigned bit = 1U << static_cast<unsigned>(notice.kind);
  if ((std::exchange(kinds_noticed_, kinds_noticed_ | bit) & bit) == 0)
    news_.notices.push_back(notice);
}

void TickLoop::add(Arrival arrival) {
  const Target& target = *arrival.target;
  if (context_.options.asyncio && target.has_python() && !target.asyncio.is_supported())
    notify({Notice::Kind::NoAsyncio, target.pid, target.runtime.version});
  // A recording that begins with this process has not had the latest tick.
  const bool joins_latest_tick =
      arrival.known_since <= context_.tick_time &&
      std::ranges::count(processes_, arrival.recording, &ProcessSampler::recording) > 0;
  if (const auto earlier = std::ranges::find(processes_, target.pid, &ProcessSampler::pid);
      earlier != processes_.end()) {
    (*earlier)->close();
    processes_.erase(earlier);
  }
  processes_.push_back(
      std::make_shared<ProcessSampler>(context_, stations_, snapshots_, std::move(arrival)));
  if (joins_latest_tick) {
    counts_.samples += processes_.back()->tick().all;
    catch_up({});
  }
  if (clock_) return;
  const auto now = Clock::now();
  follow_wall_clock(now);
  clock_.emplace(context_.options.interval, now.time_since_epoch() + wall_offset_,
                 context_.halvings);
}

void TickLoop::follow_wall_clock(Clock::time_point now) {
  if (now < next_wall_check_) return;
  const auto before = Clock::now();
  const auto offset =
      std::chrono::system_clock::now().time_since_epoch() - before.time_since_epoch();
  // If this thread was interrupted between its readings of the two clocks, they do not compare.
  if (clock_ && Clock::now() - before > kNegligibleOffset) return;
  next_wall_check_ = now + (clock_ ? kWallCheckInterval : 0s);
  if (std::chrono::abs(offset - wall_offset_) <= kNegligibleOffset) return;
  wall_offset_ = offset;
  if (clock_) clock_->seek(now.time_since_epoch() + offset);
}

Clock::time_point TickLoop::next_tick() const {
  return clock_ ? Clock::time_point(clock_->next() - wall_offset_) : Clock::time_point::max();
}

void TickLoop::step() {
  // At a high rate, a longer wait than the shortest gap could cost the next tick.
  const auto longest_delay =
      std::min<Clock::duration>(kSnapshotDelay, context_.options.interval / 2);
  const auto tick_delay = open_.expects_timed_snapshot ? longest_delay : 0us;
  const auto latest = clock_ ? next_tick() + tick_delay : Clock::now() + kLongestSleep;
  // At a low rate, a tick's samples must not wait for the next tick to reach the file.
  const auto flush = has_unflushed_ticks_ ? flushed_ + kLatestFlush : Clock::time_point::max();
  const auto chores = std::min(open_.deadline, flush);
  // The report of a stop would wake this thread too. If a child ends meanwhile, a tick notices.
  const bool may_stop_come = open_.tick <= context_.tick;
  stations_.sleep_and_serve(std::min(latest, chores), !may_stop_come);
  const auto now = Clock::now();
  if (stations_.take_end_of_child()) note_end_of_own_child();
  if (!clock_ || now < next_tick()) {
    if (now >= chores || !clock_) conclude_tick();
    return;
  }

  const bool is_behind = sink_.backlog_bytes() > kMaxBacklogBytes;
  const std::uint32_t skipped = clock_->skipped();
  const std::uint64_t missed =
      clock_->advance(now.time_since_epoch() + wall_offset_) + (is_behind ? 1 : 0);
  if (counts_.ticks > 0) {
    unreported_missed_ += missed;
    counts_.missed_ticks += missed;
  }
  if (!is_behind) take_tick(now, skipped);
  conclude_tick();
}

void TickLoop::note_end_of_own_child() {
  const pid_t child = context_.options.own_child;
  if (child != 0 && os::has_child_ended(child)) has_own_child_ended_ = true;
}

void TickLoop::catch_up(Clock::time_point overdue) {
  open_ = {.tick = context_.tick + 1};
  for (const auto& process : processes_) open_.add(process->catch_up(overdue));
}

void TickLoop::take_tick(Clock::time_point now, std::uint32_t skipped) {
  context_.tick_weight = context_.tick == 0 ? context_.options.interval : now - context_.tick_time;
  context_.tick_time = now;
  has_unflushed_ticks_ = true;
  context_.coming_ticks = {next_tick(), Clock::time_point(clock_->after_next() - wall_offset_)};
  context_.batch.ticks.push_back(
      {++context_.tick, now, std::exchange(unreported_missed_, 0), skipped});
  context_.searches_for_tasks = births_.is_due(now) && births_.should_search(os::newest_id(), now);
  ProcessSampler::ThreadCounts threads;
  const bool finds_children = context_.searches_for_tasks && context_.options.finds_children;
  for (const auto& process : processes_) {
    threads.add(process->tick());
    // This comes before the known children are sampled, which can take long. Otherwise a child that
    // ends meanwhile and the one that replaces it would both count for this tick.
    if (finds_children) process->find_children(news_.children);
  }
  if (finds_children && births_.take_births(now)) news_.has_births = true;
  counts_.ticks += threads.all > 0 ? 1 : 0;
  counts_.samples += threads.all;
  keep_to_budget(threads.busy);
  if (threads.running > 0 && stations_.follow(threads.running == 1 ? threads.core : std::nullopt)) {
    for (const auto& process : processes_) process->cancel_timed_snapshots();
  }
}

void TickLoop::keep_to_budget(std::size_t busy_threads) {
  if (!budget_ || !budget_->count_tick(context_.tick_time, busy_threads)) return;
  budget_->review(context_.tick_time, os::cpu_time(::getpid()).value_or(0ns));
  context_.halvings = budget_->halvings();
  clock_->set_halvings(context_.halvings);
}

// The work that no sample waits for.
void TickLoop::conclude_tick() {
  const Clock::time_point now = Clock::now();
  Batch& batch = context_.batch;
  std::erase_if(processes_, [this](const auto& process) {
    const News::Event event{process->pid(), context_.tick_time};
    if (process->take_loss_of_python()) news_.without_python.push_back(event);
    if (!process->has_departed()) return false;
    process->close();
    news_.departures.push_back(event);
    return true;
  });
  if (!news_.children.empty() || !news_.departures.empty()) tick_with_news_ = context_.tick;
  collect_readings();
  if (processes_.empty()) clock_.reset();
  catch_up(now - kSampleTimeout);
  follow_wall_clock(now);

  const auto flush_interval = context_.options.shares_tracer ? kLiveFlushInterval : kFlushInterval;
  // Without a process there are no more ticks, and only the last readings are still to come.
  const bool has_ending =
      has_unflushed_ticks_ || !batch.updates.empty() || !batch.ended_processes.empty();
  if (processes_.empty() ? has_ending : now - flushed_ > flush_interval) {
    flushed_ = now;
    batch.flush = true;
  }
  if (!batch.flush && !batch.urgent && batch.bytes() <= kHandOverBytes) return;
  // A process that this tick has found is sampled for it a moment from now.
  const bool awaits_arrival = tick_with_news_ == context_.tick && !processes_.empty() &&
                              now - context_.tick_time < kSampleTimeout;
  hand_over(awaits_arrival ? std::min(open_.tick, context_.tick) : open_.tick);
}

void TickLoop::collect_readings() {
  if (const auto notice = readings_.collect(context_.batch, context_.tick)) notify(*notice);
}

void TickLoop::hand_over(TickNumber settled_before) {
  context_.batch.settled_before = settled_before;
  if (context_.batch.flush) has_unflushed_ticks_ = settled_before <= context_.tick;
  sink_.hand_over(context_.batch);
}

void TickLoop::release_threads() {
  const auto deadline =
      Clock::now() + (context_.options.shares_tracer ? kLiveSettleTime : kSettleTime);
  for (catch_up({}); open_.tick <= context_.tick && Clock::now() < deadline; catch_up({}))
    stations_.sleep_and_serve(Clock::now() + kSettlePoll, false);
  stations_.end_threads();
  catch_up(Clock::time_point::max());
  context_.batch.flush = true;
  hand_over(open_.tick);
}

void TickLoop::finish() {
  for (const auto& process : std::exchange(processes_, {})) process->close();
  catch_up({});
  readings_.finish();
  collect_readings();
  if (context_.options.expects_mpi_layer && !context_.has_seen_mpi_library && counts_.ticks > 0)
    notify({Notice::Kind::NoMpi});
  if (context_.options.expects_memory_layer && !context_.has_seen_memory_layer && counts_.ticks > 0)
    notify({Notice::Kind::NoAllocations});
  hand_over(open_.tick);
}

}  // namespace pysample::capture
