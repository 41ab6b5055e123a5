#include "tick_loop.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// With the 250 ms that a sample may be late, this keeps what a kill can lose under a second.
constexpr auto kFlushInterval = 600ms;
constexpr auto kLiveFlushInterval = 250ms;
// A batch of this size is still in the core's cache when it is named.
constexpr std::size_t kHandOverBytes = std::size_t{256} << 10;
// Beyond this the file system or the symbols cannot keep up, and ticks are dropped.
constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;
constexpr auto kChildSearchInterval = 25ms;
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

}  // namespace

TickLoop::TickLoop(const Options& options, BatchSink& sink, const std::atomic<Snapshots>& snapshots,
                   GpuWatch* gpus)
    : sink_(sink),
      gpus_(gpus),
      snapshots_(snapshots),
      context_{options, [this](const Notice& notice) { notify(notice); }},
      shared_usage_{.own_child = options.own_child} {}

TickLoop::Turn::Turn(TickLoop& loop, os::Tracer& tracer) : loop_(loop) {
  loop.stopper_.emplace(tracer, loop.snapshots_);
}

void TickLoop::notify(const Notice& notice) {
  const unsigned bit = 1U << static_cast<unsigned>(notice.kind);
  if ((std::exchange(kinds_noticed_, kinds_noticed_ | bit) & bit) == 0)
    news_.notices.push_back(notice);
}

void TickLoop::add(std::shared_ptr<Target> target, RecordingId recording) {
  if (context_.options.asyncio && !target->asyncio.is_supported())
    notify({Notice::Kind::NoAsyncio, target->pid, target->runtime.version});
  processes_.push_back(std::make_unique<ProcessSampler>(context_, stopper_, shared_usage_,
                                                        std::move(target), recording));
  tell_gpu_watch();
  if (clock_) return;
  const auto now = Clock::now();
  follow_wall_clock(now);
  clock_.emplace(context_.options.interval, now.time_since_epoch() + wall_offset_);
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
  wait_and_serve(clock_ ? next_tick() : Clock::now() + kLongestSleep);
  const auto now = Clock::now();
  const bool is_due = now >= next_tick();
  if (is_tick_open_ && (is_due || settled_before() > context_.tick)) conclude_tick();
  if (!is_due || !clock_) return;

  const bool is_behind = sink_.backlog_bytes() > kMaxBacklogBytes;
  const std::uint64_t missed =
      clock_->advance(now.time_since_epoch() + wall_offset_) + (is_behind ? 1 : 0);
  if (counts_.ticks > 0) {
    unreported_missed_ += missed;
    counts_.missed_ticks += missed;
  }
  if (!is_behind) take_tick(now);
  if (is_tick_open_ && settled_before() > context_.tick) conclude_tick();
}

void TickLoop::wait_and_serve(Clock::time_point latest) {
  for (const auto& process : processes_) latest = std::min(latest, process->next_deadline());
  stopper_->tracer.rest();
  const bool is_woken = stopper_->wakeups.wait_until(latest);
  // One signal can stand for several events, so a wake-up is a reason to look at all of them.
  const bool has_stops = collect_stops();
  if (is_woken && !has_stops && stopper_->tracer.own_child_ended()) has_own_child_ended_ = true;
  for (const auto& process : processes_) process->resume_samples();
  stopper_->cores.release();
}

// A stopped thread that no sample waits for any more is released as `stop` goes out of scope.
bool TickLoop::collect_stops() {
  bool any = false;
  while (stopper_->tracer.awaits_any()) {
    auto stop = stopper_->tracer.take_stop();
    if (!stop) break;
    any = true;
    for (const auto& process : processes_) {
      if (process->take_stop(*stop)) break;
    }
  }
  return any;
}

TickNumber TickLoop::settled_before() const {
  TickNumber first = context_.tick + 1;
  for (const auto& process : processes_) first = std::min(first, process->settled_before());
  return first;
}

void TickLoop::take_tick(Clock::time_point now) {
  context_.tick_weight = context_.tick == 0 ? context_.options.interval : now - context_.tick_time;
  context_.tick_time = now;
  context_.batch.ticks.push_back({++context_.tick, now, std::exchange(unreported_missed_, 0)});
  is_tick_open_ = true;
  std::size_t threads = 0;
  for (const auto& process : processes_) {
    process->tick([this] { collect_stops(); });
    threads += process->thread_count();
  }
  stopper_->cores.release();
  counts_.ticks += threads > 0 ? 1 : 0;
  counts_.samples += threads;
}

// The work that can wait until the tick's threads have been let go.
void TickLoop::conclude_tick() {
  is_tick_open_ = false;
  const Clock::time_point now = context_.tick_time;
  Batch& batch = context_.batch;
  if (const auto problem = gpus_ != nullptr ? gpus_->collect(batch, context_.tick) : std::nullopt)
    notify({Notice::Kind::NoGpu, 0, *problem});
  if (context_.options.finds_children && now >= next_child_search_) {
    next_child_search_ = now + kChildSearchInterval;
    for (const auto& process : processes_) process->find_children(news_.children);
  }
  const std::size_t departed = std::erase_if(processes_, [this](const auto& process) {
    if (process->has_departed()) news_.departures.push_back(process->pid());
    return process->has_departed();
  });
  if (departed > 0) tell_gpu_watch();
  if (processes_.empty()) clock_.reset();
  follow_wall_clock(Clock::now());

  const auto flush_interval = context_.options.shares_tracer ? kLiveFlushInterval : kFlushInterval;
  if (now - flushed_ > flush_interval || processes_.empty()) {
    flushed_ = now;
    batch.flush = true;
  }
  if (batch.flush || batch.urgent || batch.bytes() > kHandOverBytes) hand_over();
  if (!stopper_->tracer.awaits_any()) stopper_->cores.move_to_held_core();
}

void TickLoop::tell_gpu_watch() const {
  if (gpus_ == nullptr) return;
  GpuWatch::Processes all;
  for (const auto& process : processes_) all[process->recording()].push_back(process->pid());
  gpus_->set_processes(std::move(all));
}

void TickLoop::hand_over() {
  context_.batch.settled_before = settled_before();
  sink_.hand_over(context_.batch);
}

void TickLoop::release_threads() {
  const auto deadline =
      Clock::now() + (context_.options.shares_tracer ? kLiveSettleTime : kSettleTime);
  while (settled_before() <= context_.tick && Clock::now() < deadline) wait_and_serve(deadline);
  for (const auto& process : processes_) process->cancel_samples();
  context_.batch.flush = true;
  hand_over();
}

void TickLoop::finish() {
  processes_.clear();
  if (context_.options.expects_mpi_layer && !context_.has_seen_mpi_library && counts_.ticks > 0)
    notify({Notice::Kind::NoMpi});
  if (context_.options.expects_memory_layer && !context_.has_seen_memory_layer && counts_.ticks > 0)
    notify({Notice::Kind::NoAllocations});
  hand_over();
}

}  // namespace pysample::capture
