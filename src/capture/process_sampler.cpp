#include "process_sampler.hpp"

#include <fmt/format.h>

#include <filesystem>

#include <algorithm>

#include "pysample/os/descriptor_budget.hpp"
#include "pysample/os/host_lock.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// How often to retry the host lock and to retire old names. Both are rarely needed.
constexpr auto kUpkeepInterval = 250ms;
// A process without an interpreter is told of this often, in case one has come and gone unseen.
constexpr auto kLossOfPythonInterval = 1s;
constexpr auto kAsyncioSearchInterval = 100ms;
// A station may be keeping a thread of the program stopped, so it waits no longer than this for a
// process's lock.
constexpr auto kLongestLockWait = 2ms;
// Each process numbers its threads in a range of its own, so that no two stations share a counter.
constexpr int kThreadKeyBits = 40;

Sighting::Thread sighting_of(const ThreadSampler& thread) {
  return {thread.ids().key, thread.ids().tid, thread.schedule(), thread.has_ended()};
}

}  // namespace

// A station that is woken needs the lock at once, so the wake-ups wait until it is released.
class ProcessSampler::Lock {
 public:
  explicit Lock(ProcessSampler& process) : process_(process), lock_(process.mutex_) {}
  Lock(ProcessSampler& process, Clock::duration patience)
      : process_(process), lock_(process.mutex_, std::try_to_lock) {
    // The thread sanitizer knows only the timed lock that uses this clock.
    if (!lock_)
      static_cast<void>(lock_.try_lock_until(std::chrono::system_clock::now() + patience));
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;
  ~Lock() {
    if (!lock_) return;
    process_.has_departed_ = process_.process_.has_departed;
    const auto stations = std::exchange(process_.to_wake_, {});
    lock_.unlock();
    for (const Station* station : stations) station->wake();
  }

  explicit operator bool() const { return lock_.owns_lock(); }

 private:
  ProcessSampler& process_;
  std::unique_lock<std::timed_mutex> lock_;
};

ProcessSampler::ProcessSampler(TickContext& context, Stations& stations,
                               const std::atomic<Snapshots>& snapshots, Arrival arrival)
    : context_(context),
      stations_(stations),
      snapshots_(snapshots),
      target_(std::move(arrival.target)),
      process_{context.options, *target_, context.process_count++ << kThreadKeyBits,
               [this](pid_t tid) { return have_others_slept(tid); }},
      recording_(arrival.recording),
      probe_(target_->pid),
      meter_(std::move(arrival.meter)) {
  context_.batch.new_processes.push_back({target_, recording_});
  layers_.look_for_memory_table();
}

void ProcessSampler::close() {
  const Lock lock(*this);
  process_.tick = context_.tick;
  for (const auto& thread : threads_) thread->observe(Observation::Gone, stations_.own());
  layers_.look_for_memory_table();
  tell_meter(true);
  under_way_.clear();
  threads_.clear();
  context_.batch.take_samples_of(process_.batch);
  right_to_stop_ = {};
}

ProcessSampler::ThreadCounts ProcessSampler::tick() {
  const Lock lock(*this);
  process_.tick = context_.tick;
  process_.tick_time = context_.tick_time;
  process_.tick_weight = context_.tick_weight;
  process_.coming_ticks = context_.coming_ticks;
  end_samples(context_.tick_time - kSampleTimeout);
  if (context_.tick_time >= next_upkeep_) {
    next_upkeep_ = context_.tick_time + kUpkeepInterval;
    lock_right_to_stop();
    retire_old_names();
  }
  if (context_.options.asyncio && target_->asyncio.collect_asyncio(*target_->space)) {
    for (const auto& thread : threads_) thread->activity().expect_new_stack();
  }
  layers_.look_for_mpi_table(context_.tick_time);
  layers_.look_for_memory_table();
  check_for_python();
  const ThreadCounts counts = find_changed_threads();
  if (context_.options.asyncio && target_->has_python()) look_for_asyncio();
  sample_changed_threads();
  if (meter_->is_due(context_.tick_time)) tell_meter(false);
  return counts;
}

void ProcessSampler::tell_meter(bool is_last) {
  Sighting sighting{context_.tick,
                    context_.tick_time,
                    std::exchange(ended_threads_, {}),
                    target_->mpi_layer.get(),
                    target_->memory_table,
                    is_last,
                    context_.halvings};
  for (const auto& thread : threads_) {
    // A thread that has just ended is told of once it has been removed.
    if (is_last || !thread->has_ended()) sighting.threads.push_back(sighting_of(*thread));
  }
  meter_->note(std::move(sighting));
}

// Earlier samples have read the list of interpreters, so this reads nothing.
void ProcessSampler::check_for_python() {
  if (!target_->has_python() || threads_.empty()) return;
  if (target_->python.states().interpreter_count() > 0) {
    next_loss_of_python_ = {};
  } else if (context_.tick_time >= next_loss_of_python_) {
    next_loss_of_python_ = context_.tick_time + kLossOfPythonInterval;
    has_lost_python_ = true;
  }
}

// An alarm proves something only of a thread that runs alone. So the blocked threads are read
// first, and the one that remains, if there is just one, may get an alarm.
void ProcessSampler::sample_changed_threads() {
  const auto sample = [this](ThreadSampler* thread) {
    if (process_.has_departed) return;
    thread->begin_sample(stations_.own());
    note_progress(*thread);
  };
  process_.lone_runner = 0;
  if (changed_.size() > 1) {
    std::erase_if(changed_, [&](ThreadSampler* thread) {
      const bool is_blocked = thread->is_blocked();
      if (is_blocked) sample(thread);
      return is_blocked;
    });
  }
  const auto& runners = changed_.empty() ? under_way_ : changed_;
  if (runners.size() == 1 && under_way_.size() == static_cast<std::size_t>(std::ranges::count(
                                                      under_way_, runners.front())))
    process_.lone_runner = runners.front()->ids().tid;
  std::ranges::for_each(changed_, sample);
}

// While a thread is stopped, the kernel gives the signals that are meant for it to another thread.
// So there is no stop either while that could cut another thread's call short.
bool ProcessSampler::have_others_slept(pid_t tid) {
  return has_listed_all_threads() && std::ranges::all_of(threads_, [tid](const auto& thread) {
           return thread->ids().tid == tid || thread->has_ended() ||
                  (thread->activity().has_slept() && !thread->reader().is_blocked_midway());
         });
}

bool ProcessSampler::has_listed_all_threads() const {
  return probe_.thread_count() == threads_.size() + (leader_has_ended_ ? 1 : 0);
}

// Takes the host lock that lets only one pysample stop this process. Two profilers would double the
// stops, and each would record the other's stops as the program's state.
void ProcessSampler::lock_right_to_stop() {
  if (context_.options.nonblocking || process_.may_stop) return;
  process_.may_stop = context_.options.shares_tracer;
  if (process_.may_stop) return;
  const auto stat = os::process_stat(pid()).value_or(os::Stat{});
  // Containers may share a network, and so the locks, while each has pids of its own.
  std::error_code unknown;
  auto right = os::lock_on_host(
      fmt::format("{}.{}.{}", pid(), stat.start_ticks,
                  std::filesystem::read_symlink("/proc/self/ns/pid", unknown).native()));
  process_.may_stop = right.has_value();
  if (right && os::can_keep(*right)) right_to_stop_ = std::move(*right);
  if (!right || os::status_field(pid(), "TracerPid").value_or("0") != "0")
    context_.notify({Notice::Kind::CannotStop, pid()});
}

// Queued batches still point at old functions and modules, so the recorder has to free those.
void ProcessSampler::retire_old_names() {
  const bool has_old_functions = target_->python.has_too_many_functions();
  const bool has_old_modules = target_->unwinder.has_too_many_unloaded();
  if (!has_old_functions && !has_old_modules) return;
  end_samples(Clock::time_point::max());
  auto& retired = process_.batch.retired;
  if (has_old_functions) retired.push_back({target_.get(), target_->python.retire_functions()});
  if (has_old_modules) retired.push_back({target_.get(), target_->unwinder.retire_unloaded()});
  for (const auto& thread : threads_) thread->reader().forget_frames();
  process_.glimpses.forget_functions();
  process_.swaps.clear();
  target_->modules_seen.clear();
  target_->stack_hashes = {};
}

// The program may import asyncio at any time.
void ProcessSampler::look_for_asyncio() {
  has_run_since_asyncio_search_ = has_run_since_asyncio_search_ || !changed_.empty();
  if (!has_run_since_asyncio_search_ || context_.tick_time < next_asyncio_search_) return;
  has_run_since_asyncio_search_ = false;
  target_->asyncio.search_for_asyncio(*target_->modules, *target_->runtime.module,
                                      native::ReadFiles::InBackground);
  next_asyncio_search_ = context_.tick_time + kAsyncioSearchInterval;
}

ProcessSampler::ThreadCounts ProcessSampler::find_changed_threads() {
  changed_.clear();
  ThreadCounts counts;
  for (const auto& thread : threads_) {
    if (thread->activity().is_dormant()) continue;
    ++counts.busy;
    if (thread->activity().is_runnable())
      counts.add({.running = 1, .core = thread->reader().held_on()});
    check_for_change(*thread);
  }
  if (counts.busy < threads_.size()) check_dormant_threads();
  // The count is read whether or not a known thread has run: a thread can start another and fall
  // asleep between two readings of its schedule, and then nothing else shows the new one.
  if (remove_ended_threads() || threads_.empty() ||
      (context_.searches_for_tasks && !has_listed_all_threads())) {
    update_thread_list();
  }
  if (threads_.empty()) process_.has_departed = true;
  counts.all = threads_.size();
  counts.busy = std::max<std::size_t>(counts.busy, 1);
  return counts;
}

// One reading of the process's CPU clock checks all dormant threads: as long as they sleep, the
// process's CPU time grows by exactly what the other threads used.
void ProcessSampler::check_dormant_threads() {
  const auto total = probe_.cpu_time();
  const auto unexplained = [&] {
    auto rest = total.value_or(0ns);
    for (const auto& thread : threads_) rest -= thread->schedule().on_cpu;
    return rest;
  };
  if (total && unexplained() == unexplained_cpu_) return;
  for (const auto& thread : threads_) {
    if (thread->activity().is_dormant()) check_for_change(*thread);
  }
  unexplained_cpu_ = unexplained();
}

void ProcessSampler::check_for_change(ThreadSampler& thread) {
  if (thread.has_ended()) return;
  const bool was_under_way = thread.sample().is_under_way();
  if (thread.check_for_change(stations_.own())) changed_.push_back(&thread);
  if (was_under_way) note_progress(thread);
}

bool ProcessSampler::remove_ended_threads() {
  const std::size_t ended = std::erase_if(threads_, [this](const auto& thread) {
    if (!thread->has_ended()) return false;
    ended_threads_.push_back(sighting_of(*thread));
    // The main thread stays listed, as a zombie, for as long as any other thread lives.
    if (thread->ids().tid == pid()) leader_has_ended_ = true;
    return true;
  });
  // The children of a thread that ends pass to another thread.
  if (ended > 0 && !threads_.empty()) threads_.front()->activity().expect_children();
  return ended > 0;
}

void ProcessSampler::update_thread_list() {
  std::unordered_set<pid_t> known;
  std::unordered_set<pid_t> inside;
  for (const auto& thread : threads_) {
    known.insert(thread->ids().tid);
    inside.insert(thread->ids().tid_inside);
  }
  // The pid may have been reused, so the probe, which is bound to this process, is asked first.
  for (const pid_t tid : probe_.thread_count() > 0 ? os::thread_ids(pid()) : std::vector<pid_t>()) {
    if (known.contains(tid) || (tid == pid() && leader_has_ended_)) continue;
    const ThreadIds ids{tid, pid() == target_->pid_inside ? tid : os::id_inside_namespace(tid),
                        process_.next_thread_key++};
    auto thread = std::make_unique<ThreadSampler>(
        ids, std::make_unique<LiveThread>(pid(), tid, probe_, stations_, snapshots_), process_);
    if (!thread->activity().read_schedule()) continue;
    inside.insert(ids.tid_inside);
    process_.batch.new_threads.push_back({ids.key, target_.get(), tid});
    if (is_paused_) report_pause(*thread, context_.tick);
    changed_.push_back(threads_.emplace_back(std::move(thread)).get());
  }
  target_->python.states().set_live_threads(std::move(inside));
}

// Must be called after each step of a thread's sample.
void ProcessSampler::note_progress(ThreadSampler& thread) {
  std::erase(under_way_, &thread);
  if (const SampleState& sample = thread.sample(); sample.is_under_way()) {
    under_way_.push_back(&thread);
    thread.station()->enlist(shared_from_this(), sample.deadline);
    if (sample.phase == SampleState::Phase::AwaitingStation) to_wake_.push_back(thread.station());
  }
  if (const bool is_paused = target_->named_tasks.is_paused(); is_paused != is_paused_) {
    is_paused_ = is_paused;
    for (const auto& other : threads_) report_pause(*other, thread.activity().tick());
  }
}

void ProcessSampler::report_pause(const ThreadSampler& thread, TickNumber tick) {
  if (thread.has_ended()) return;
  process_.batch.updates.push_back(
      {is_paused_ ? Update::Kind::Pause : Update::Kind::Resume, {}, tick, thread.ids().key});
}

void ProcessSampler::serve(Station& station, const Station::Event& event) {
  const Lock lock(*this, kLongestLockWait);
  if (!lock) return station.enlist(shared_from_this(), Clock::now());
  served_ = under_way_;
  for (ThreadSampler* thread : served_) {
    const pid_t tid = thread->ids().tid;
    if (tid == event.alarm_of) {
      thread->observe(Observation::AlarmRang, station);
    } else if (thread->station() != &station) {
      continue;
    } else if (event.stop != nullptr && tid == event.stop->tid()) {
      thread->take_stop(
          event.stop->context(), [&event] { event.stop->release(); }, station);
    } else if (event.stop == nullptr && event.alarm_of == 0) {
      thread->observe(Observation::Woken, station);
    }
    note_progress(*thread);
  }
}

void ProcessSampler::end_samples(Clock::time_point overdue) {
  served_ = under_way_;
  for (ThreadSampler* thread : served_) {
    if (thread->open_since().second >= overdue) continue;
    thread->observe(Observation::Overdue, stations_.own());
    note_progress(*thread);
  }
}

ProcessSampler::Open ProcessSampler::catch_up(Clock::time_point overdue) {
  const Lock lock(*this);
  if (const auto now = Clock::now(); now >= layers_.next_deadline())
    layers_.look_for_mpi_table(now);
  end_samples(overdue);
  context_.batch.take_samples_of(process_.batch);
  if (process_.refusals_in_a_row > kMaxFailures) context_.notify({Notice::Kind::CannotStop, pid()});
  Open open{.deadline = layers_.next_deadline()};
  for (const ThreadSampler* thread : under_way_) {
    const auto [tick, time] = thread->open_since();
    open.add({tick, time + kSampleTimeout, thread->sample().expects_timed_snapshot()});
  }
  return open;
}

void ProcessSampler::cancel_timed_snapshots() {
  const Lock lock(*this);
  served_ = under_way_;
  for (ThreadSampler* thread : served_) {
    if (thread->sample().phase != SampleState::Phase::AwaitingTimedSnapshot) continue;
    thread->observe(Observation::Overdue, stations_.own());
    note_progress(*thread);
  }
}

void ProcessSampler::find_children(std::vector<News::Event>& children) {
  const Lock lock(*this);
  for (const auto& thread : threads_) {
    for (const pid_t child : thread->activity().changed_children())
      children.push_back({child, context_.tick_time, pid()});
  }
}

}  // namespace pysample::capture
