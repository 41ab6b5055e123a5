#include "pysample/sampler/sampler.hpp"

#include <algorithm>
#include <atomic>
#include <ctime>

#include "gpu_watch.hpp"
#include "process_sampler.hpp"
#include "pysample/resources/gpus.hpp"
#include "pysample/sampler/tick_clock.hpp"
#include "recording_thread.hpp"

namespace pysample::sampler {
namespace {

using namespace std::chrono_literals;

// Together these keep what a kill can lose under a second.
constexpr auto kFlushInterval = 600ms;
constexpr auto kStopPatience = 250ms;
constexpr auto kLiveFlushInterval = 250ms;
// A batch of this size is still in the core's cache when it is named.
constexpr std::size_t kHandOverBytes = std::size_t{256} << 10;
// Beyond this the file system or the symbols cannot keep up, and ticks are dropped.
constexpr std::size_t kMaxBacklogBytes = std::size_t{16} << 20;

profile::Micros own_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return std::chrono::duration_cast<profile::Micros>(std::chrono::seconds(time.tv_sec) +
                                                     std::chrono::nanoseconds(time.tv_nsec));
}

}  // namespace

struct Sampler::State {
  std::function<void(const Notice&)> on_notice;
  std::atomic<unsigned> kinds_noticed = 0;
  RecordingThread recorder{[this](const Notice& notice) { notify(notice); }};
  Workbench bench;
  TickClock clock{bench.options.interval, Clock::now(), std::random_device()()};
  std::vector<std::unique_ptr<ProcessSampler>> processes;
  std::unique_ptr<GpuWatch> gpus;
  std::vector<pid_t> departures;
  RecordingId recording_count = 0;
  Clock::time_point flushed;
  std::uint64_t unreported_missed = 0;
  Counts counts;

  State(const Options& options, std::function<void(const Notice&)> handler)
      : on_notice(std::move(handler)), bench{options, os::Tracer(options.own_child)} {
    const bool at_once = options.gpus == Options::Gpus::AtOnce;
    if (at_once || (options.gpus == Options::Gpus::OnceOpened && resources::host_has_gpu()))
      gpus = std::make_unique<GpuWatch>(at_once);
    bench.collect_stops = [this] { collect_stops(); };
    bench.cannot_stop = [this](pid_t pid) { notify({Notice::Kind::CannotStop, pid}); };
  }

  void notify(const Notice& notice) {
    const unsigned bit = 1U << static_cast<unsigned>(notice.kind);
    if ((kinds_noticed.fetch_or(bit) & bit) == 0) on_notice(notice);
  }

  // A stop that nobody waits for any more just ends here.
  bool collect_stops() {
    bool any = false;
    while (auto stop = bench.tracer.take_stop()) {
      any = true;
      for (const auto& process : processes) {
        if (process->take_stop(*stop)) break;
      }
      stop->release();
      if (!bench.tracer.awaits_any()) break;
    }
    return any;
  }

  [[nodiscard]] TickNumber settled_before() const {
    TickNumber first = bench.tick + 1;
    for (const auto& process : processes) first = std::min(first, process->settled_before());
    return first;
  }

  // Serves stops and retries until the deadline, or until `is_done`. False if our child has ended.
  template <typename IsDone>
  bool serve_until(Clock::time_point deadline, IsDone is_done) {
    while (!is_done()) {
      Clock::time_point wake_at = deadline;
      for (const auto& process : processes) wake_at = std::min(wake_at, process->next_retry());
      if (bench.tracer.wait_until(wake_at)) {
        if (!collect_stops() && bench.tracer.own_child_ended()) return false;
      } else if (wake_at < deadline) {
        for (const auto& process : processes) process->retry();
      } else {
        break;
      }
    }
    return true;
  }

  bool serve_until_settled(Clock::time_point deadline) {
    return serve_until(deadline, [this] { return settled_before() > bench.tick; });
  }

  void take_tick(Clock::time_point now) {
    // When ticks come back to back, nothing else would collect them.
    if (bench.tracer.awaits_any()) collect_stops();
    bench.tick_weight = bench.tick == 0 ? bench.options.interval : now - bench.tick_time;
    bench.tick_time = now;
    bench.batch.ticks.push_back({++bench.tick, now, std::exchange(unreported_missed, 0)});
    std::size_t threads = 0;
    for (const auto& process : processes) {
      process->give_up_stops_before(now - kStopPatience);
      process->tick();
      threads += process->thread_count();
    }
    if (const auto problem = gpus ? gpus->collect(bench.batch, bench.tick) : std::nullopt)
      notify({Notice::Kind::NoGpu, 0, *problem});
    counts.ticks += threads > 0 ? 1 : 0;
    counts.samples += threads;
  }

  void tell_gpu_watch() const {
    if (!gpus) return;
    GpuWatch::Processes all;
    for (const auto& process : processes) all[process->recording()].push_back(process->pid());
    gpus->set_processes(std::move(all));
  }

  void drop_departed() {
    const std::size_t dropped = std::erase_if(processes, [this](const auto& process) {
      if (process->has_departed()) departures.push_back(process->pid());
      return process->has_departed();
    });
    if (dropped > 0) tell_gpu_watch();
  }

  void hand_over() {
    bench.batch.settled_before = settled_before();
    recorder.hand_over(bench.batch);
  }

  // Samples that are under way get their stop, or else their Python stack.
  void settle() {
    serve_until_settled(Clock::now() + (bench.options.is_visitor ? kStopPatience : 10ms));
    for (const auto& process : processes) process->give_up_stops_before(Clock::time_point::max());
  }
};

Sampler::Sampler(const Options& options, std::function<void(const Notice&)> on_notice)
    : state_(std::make_unique<State>(options, std::move(on_notice))) {
  // Only now, or the recording thread would inherit it.
  os::prefer_prompt_wakeups();
}

Sampler::~Sampler() = default;

RecordingId Sampler::add_recording(std::unique_ptr<profile::RecordingWriter> writer,
                                   Clock::time_point start) {
  state_->recorder.open(state_->recording_count, std::move(writer), start);
  return state_->recording_count++;
}

void Sampler::add(TargetPtr target, RecordingId recording) {
  if (state_->bench.options.tasks && !target->tasks.is_supported()) {
    state_->notify({Notice::Kind::NoTasks, target->pid, target->runtime.version});
  }
  state_->processes.push_back(
      std::make_unique<ProcessSampler>(state_->bench, std::move(target), recording));
  state_->tell_gpu_watch();
}

bool Sampler::tick(Clock::time_point latest) {
  State& state = *state_;
  const auto due = state.clock.next();
  if (!state.serve_until(std::min(due, latest), [] { return false; })) return false;
  if (latest < due) return true;
  const auto now = Clock::now();
  const bool is_behind = state.recorder.backlog_bytes() > kMaxBacklogBytes;
  const std::uint64_t missed = state.clock.advance(now) + (is_behind ? 1 : 0);
  if (state.counts.ticks > 0 && !state.processes.empty()) {
    state.unreported_missed += missed;
    state.counts.missed_ticks += missed;
  }
  if (is_behind) return true;

  state.take_tick(now);
  const bool child_lives = state.serve_until_settled(std::min(state.clock.next(), latest));
  state.drop_departed();
  Batch& batch = state.bench.batch;
  if (now - state.flushed >
      (state.bench.options.is_visitor ? kLiveFlushInterval : kFlushInterval)) {
    state.flushed = now;
    batch.flush = true;
  }
  if (batch.flush || batch.urgent || batch.bytes() > kHandOverBytes) state.hand_over();
  return child_lives;
}

void Sampler::release_threads() {
  state_->settle();
  state_->bench.tracer.release_all();
  state_->bench.batch.flush = true;
  state_->hand_over();
}

std::vector<pid_t> Sampler::take_departures() { return std::exchange(state_->departures, {}); }

std::vector<Sampler::Child> Sampler::find_children() {
  std::vector<Child> children;
  for (const auto& process : state_->processes) process->find_children(children);
  return children;
}

Sampler::Counts Sampler::counts() const { return state_->counts; }

void Sampler::finish(RecordingId recording, bool complete) {
  State& state = *state_;
  // No thread may sit in a stop while this one waits for the disk.
  release_threads();
  std::erase_if(state.processes,
                [recording](const auto& process) { return process->recording() == recording; });
  state.hand_over();
  state.recorder.finish(recording, {complete, own_cpu_time() / state.recording_count});
}

}  // namespace pysample::sampler
