#include "process_sampler.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "pysample/os/claim.hpp"
#include "pysample/os/procfs.hpp"
#include "pysample/os/system_calls.hpp"

namespace pysample::sampler {
namespace {

using namespace std::chrono_literals;
using profile::ThreadState;

constexpr int kMaxAttempts = 6;
// Time for a thread on our own core to get past the instructions that it was caught in.
constexpr auto kRetryDelay = 40us;
constexpr auto kNameInterval = 1s;
constexpr auto kClaimInterval = 1s;
constexpr auto kCountInterval = 4ms;
// A stop that takes longer had to wait: for a CPU, or for the end of a system call.
constexpr auto kPromptStop = 200us;
constexpr auto kTurnPatience = 200ms;
constexpr auto kAsyncioSearchInterval = 100ms;

ThreadState state_from_letter(char letter) {
  if (letter == 'D') return ThreadState::DiskWait;
  return letter == 'T' || letter == 't' ? ThreadState::Stopped : ThreadState::Sleeping;
}

}  // namespace

ProcessSampler::ProcessSampler(Workbench& bench, std::shared_ptr<Target> target,
                               RecordingId recording)
    : bench_(bench),
      target_(std::move(target)),
      recording_(recording),
      probe_(target_->pid),
      usage_(*target_, bench.ledger, bench.batch) {
  bench_.batch.new_processes.push_back({target_, recording});
}

ProcessSampler::~ProcessSampler() {
  for (const auto& thread : threads_) end(*thread);
  usage_.finish(bench_.tick);
  bench_.batch.ended_processes.push_back(target_.get());
}

void ProcessSampler::tick() {
  may_stop();  // The notice is due even if no thread runs.
  find_changed_threads();
  usage_.update(threads_, bench_.tick, bench_.tick_time);
  if (bench_.options.tasks) look_for_asyncio();
  if (target_->unwinder.has_too_many_unloaded())
    target_->retired_modules.push_back(target_->unwinder.retire_unloaded());
  for (Thread* thread : changed_) {
    // No thread waits in its stop while the others are looked at.
    if (bench_.tracer.awaits_any()) bench_.collect_stops();
    if (departed_) return;
    thread->tick = bench_.tick;
    thread->attempts = 0;
    thread->last_ran = bench_.tick_time;
    thread->on_cpu_at_tick = thread->schedule.on_cpu;
    thread->may_have_children = true;
    look_at(*thread);
  }
}

// It may be imported at any time.
void ProcessSampler::look_for_asyncio() {
  cpython::TaskReader& tasks = target_->tasks;
  tasks.collect_asyncio(*target_->space);
  if (changed_.empty() || bench_.tick_time < next_asyncio_search_) return;
  tasks.search_for_asyncio(*target_->modules, *target_->runtime.module,
                           native::ReadFiles::InBackground);
  next_asyncio_search_ = bench_.tick_time + kAsyncioSearchInterval;
}

void ProcessSampler::find_changed_threads() {
  changed_.clear();
  bool any_dormant = false;
  for (const auto& thread : threads_) {
    if (thread->is_dormant(bench_.tick_time)) {
      any_dormant = true;
    } else {
      check_for_change(*thread);
    }
  }
  const bool is_all_explained = any_dormant && check_dormant_threads();
  const std::size_t ended = std::erase_if(
      threads_, [](const auto& thread) { return thread->phase == Thread::Phase::Ended; });
  // Only a thread that runs can start another.
  may_have_new_threads_ = may_have_new_threads_ || (!changed_.empty() && !is_all_explained);
  const bool counts = may_have_new_threads_ && bench_.tick_time >= next_count_;
  if (counts) {
    may_have_new_threads_ = false;
    next_count_ = bench_.tick_time + kCountInterval;
  }
  if (ended > 0 || threads_.empty() ||
      (counts && probe_.thread_count() != threads_.size() + (leader_has_ended_ ? 1 : 0))) {
    update_thread_list();
  }
  if (threads_.empty()) departed_ = true;
}

// One clock read answers for all of them: while they sleep, the process's CPU time grows by just
// what the other threads used.
// True if so: then no new thread has run either.
bool ProcessSampler::check_dormant_threads() {
  const auto total = probe_.cpu_time();
  const auto unexplained = [&] {
    auto rest = total.value_or(0ns);
    for (const auto& thread : threads_) rest -= thread->schedule.on_cpu;
    return rest;
  };
  if (total && unexplained() == unexplained_cpu_) return true;
  for (const auto& thread : threads_) {
    if (thread->is_dormant(bench_.tick_time)) check_for_change(*thread);
  }
  unexplained_cpu_ = unexplained();
  return false;
}

void ProcessSampler::check_for_change(Thread& thread) {
  if (thread.phase == Thread::Phase::Ended) return;
  const os::Schedule before = thread.schedule;
  if (!thread.read_schedule()) return end(thread);
  if (thread.phase != Thread::Phase::Settled) return;
  if (!thread.stack_is_of_schedule || thread.schedule != before) return changed_.push_back(&thread);

  // It has not run, but it may have been woken.
  if (thread.is_dormant(bench_.tick_time) || thread.probe.blocked_at()) return;
  thread.cpu_wait.mark(bench_.tick_weight);
  if (std::exchange(thread.state, ThreadState::WaitingForCpu) != ThreadState::WaitingForCpu) {
    bench_.batch.updates.push_back({Update::Kind::State, thread.state, bench_.tick, thread.key});
  }
}

void ProcessSampler::update_thread_list() {
  const pid_t pid = target_->pid;
  std::unordered_set<pid_t> known;
  std::unordered_set<pid_t> inside;
  for (const auto& thread : threads_) {
    known.insert(thread->tid);
    inside.insert(thread->tid_inside);
  }
  // The kept descriptor is of this very process, whereas its id may have been reused.
  for (const pid_t tid : probe_.thread_count() > 0 ? os::thread_ids(pid) : std::vector<pid_t>()) {
    if (known.contains(tid) || (tid == pid && leader_has_ended_)) continue;
    const pid_t tid_inside = pid == target_->pid_inside ? tid : os::id_inside_namespace(tid);
    std::unique_ptr<Thread> thread(
        new Thread{tid, tid_inside, bench_.next_thread_key++, os::ThreadProbe(pid, tid)});
    if (!thread->read_schedule()) continue;
    usage_.add_thread(*thread);
    inside.insert(tid_inside);
    bench_.batch.new_threads.push_back({thread->key, target_.get(), tid});
    if (is_paused_) report_pause(*thread, bench_.tick);
    changed_.push_back(threads_.emplace_back(std::move(thread)).get());
  }
  target_->python.states().set_live_threads(std::move(inside));
}

void ProcessSampler::end(Thread& thread) {
  if (std::exchange(thread.phase, Thread::Phase::Ended) == Thread::Phase::Ended) return;
  std::erase(unsettled_, &thread);
  usage_.end_thread(thread);
  // It stays listed, as a zombie, for as long as any other thread lives.
  if (thread.tid == target_->pid) leader_has_ended_ = true;
  report_tasks(thread, {}, bench_.tick);
  // Its children pass to another thread.
  threads_.front()->may_have_children = true;
  bench_.batch.updates.push_back({Update::Kind::End, thread.state, bench_.tick, thread.key});
}

void ProcessSampler::look_at(Thread& thread) {
  if (const auto context = thread.probe.blocked_at()) return read_blocked(thread, *context);
  if (is_in_long_transfer(thread) || !request_stop(thread)) read_without_stop(thread);
}

bool ProcessSampler::is_in_long_transfer(Thread& thread) {
  return thread.long_transfers.are_recent(bench_.tick_time) &&
         bench_.capture.copy(*target_, thread.tid, thread.tid_inside, nullptr, thread.prediction) ==
             Capture::Copied::Consistent &&
         thread.long_transfers.includes(bench_.capture.python());
}

// Two profilers would double the stops, and each would see the other's as the program's state.
bool ProcessSampler::may_stop() {
  if (bench_.options.nonblocking) return false;
  if (bench_.options.is_visitor) return true;
  if (!right_to_stop_ && bench_.tick_time >= next_claim_) {
    next_claim_ = bench_.tick_time + kClaimInterval;
    const auto stat = os::process_stat(target_->pid).value_or(os::ProcessStat{});
    right_to_stop_ = os::claim(fmt::format("{}.{}", target_->pid, stat.start_ticks));
    if (!right_to_stop_ || os::status_field(target_->pid, "TracerPid").value_or("0") != "0") {
      bench_.cannot_stop(target_->pid);
    }
  }
  return right_to_stop_.has_value();
}

bool ProcessSampler::request_stop(Thread& thread) {
  if (!may_stop() || bench_.tracer.awaits(thread.tid)) return false;
  const auto request = bench_.tracer.request_stop(thread.tid);
  if (request == os::Tracer::Request::Sent) {
    refusals_in_a_row_ = 0;
    set_phase(thread, Thread::Phase::AwaitingStop);
    return true;
  }
  // The kernel also refuses a thread that is exiting, or that a visitor holds for a moment.
  const char letter = thread.probe.state();
  if (request == os::Tracer::Request::Gone || letter == 'Z' || letter == 'X') return false;
  // A recording's stops are over soon, so a visitor waits for its turn. A debugger's are not.
  if (bench_.options.is_visitor && refusals_in_a_row_ == 0 &&
      Clock::now() < thread.last_ran + kTurnPatience) {
    set_phase(thread, Thread::Phase::AwaitingRetry);
    return true;
  }
  if (++refusals_in_a_row_ > kMaxAttempts) bench_.cannot_stop(target_->pid);
  return false;
}

// A stop would wake the thread, and make calls such as epoll_wait fail.
void ProcessSampler::read_blocked(Thread& thread, const os::ThreadContext& context) {
  const char letter = thread.probe.state();
  if (letter == 'Z' || letter == 'X' || context.sp() == 0) return end(thread);
  const os::Schedule before = thread.schedule;
  const auto copied =
      bench_.capture.copy(*target_, thread.tid, thread.tid_inside,
                          bench_.options.native ? &context : nullptr, thread.prediction);
  if (!thread.read_schedule()) return end(thread);
  if (thread.schedule != before && ++thread.attempts < kMaxAttempts) return look_at(thread);
  if (!accept(thread, thread.schedule == before ? copied : Capture::Copied::Inconsistent)) return;

  thread.state = state_from_letter(letter);
  if (letter == 'S' && context.call && os::can_be_cut_short(*context.call)) {
    thread.long_transfers.note(bench_.capture.python(), bench_.tick_time);
  }
  // One stop teaches the unwinder this frame's size for good.
  const native::Unwound unwound = bench_.capture.unwind();
  const bool worth_a_stop =
      (unwound == native::Unwound::NeedsFramePointer || unwound == native::Unwound::Inferred) &&
      letter == 'S' && context.call && os::resumes_unseen(context.call->number);
  if (worth_a_stop && std::exchange(thread.stopped_asleep_at, context.sp()) != context.sp() &&
      request_stop(thread)) {
    thread.was_asleep = true;
    return;
  }
  thread.stack_is_of_schedule = true;
  report_capture(thread, thread.state, context.call);
}

void ProcessSampler::read_without_stop(Thread& thread) {
  Capture& capture = bench_.capture;
  thread.stack_is_of_schedule = false;
  // Each attempt is a mere read, and fails often where calls are short. There two torn stacks can
  // also agree by chance, so more looks must.
  constexpr int kReads = 16;
  constexpr int kWarySamples = 32;
  // A thread that shares our only core stands still while we look.
  if (bench_.tick_time >= thread.next_core_check) {
    thread.next_core_check = bench_.tick_time + kNameInterval;
    thread.is_on_our_core = resources::cores_of(std::array{0, thread.tid}).size() == 1;
  }
  auto copied = Capture::Copied::Inconsistent;
  for (int read = 0;
       read < (thread.is_on_our_core ? 1 : kReads) && copied == Capture::Copied::Inconsistent;
       ++read) {
    if (read > 0) thread.wary_until = thread.captures + kWarySamples;
    copied = capture.copy(*target_, thread.tid, thread.tid_inside, nullptr, thread.prediction);
    // Under a tracing function such a frame is there to stay, so the last attempts take it.
    if (copied == Capture::Copied::Consistent && capture.python().has_idle_frame &&
        thread.attempts + 1 < kMaxAttempts) {
      copied = Capture::Copied::Inconsistent;
    }
    for (int looks = thread.is_on_our_core                 ? 0
                     : thread.captures < thread.wary_until ? 2
                                                           : 1;
         looks > 0 && copied == Capture::Copied::Consistent; --looks) {
      if (!capture.is_confirmed()) copied = Capture::Copied::Inconsistent;
    }
  }
  if (accept(thread, copied)) report_capture(thread, runnable_state(thread), std::nullopt);
}

bool ProcessSampler::take_stop(os::StoppedThread& stop) {
  const auto found = std::find_if(unsettled_.begin(), unsettled_.end(), [&](const Thread* thread) {
    return thread->tid == stop.tid() && thread->phase == Thread::Phase::AwaitingStop;
  });
  if (found == unsettled_.end()) return false;
  Thread& thread = **found;
  const auto& context = stop.context();
  // The reading also keeps a thread that waits for a CPU from being stopped again before it has
  // run.
  const auto delay = Clock::now() - thread.last_ran;
  if (!context || ((delay > kPromptStop || thread.was_asleep) && !thread.read_schedule())) {
    end(thread);
    return true;
  }
  const auto copied =
      bench_.capture.copy(*target_, thread.tid, thread.tid_inside,
                          bench_.options.native ? &*context : nullptr, thread.prediction);
  stop.release();

  const bool asleep =
      std::exchange(thread.was_asleep, false) && context->sp() == thread.stopped_asleep_at;
  if (!accept(thread, copied)) {
    // On a crowded core, it takes a time slice of others to move at all.
    thread.retry_at = Clock::now() + kRetryDelay * (1 << 2 * std::max(thread.attempts - 1, 0));
    return true;
  }
  thread.stack_is_of_schedule = true;
  report_capture(thread, asleep ? ThreadState::Sleeping : runnable_state(thread), context->call);
  return true;
}

// False if there is nothing to report from this capture.
bool ProcessSampler::accept(Thread& thread, Capture::Copied copied) {
  if (copied == Capture::Copied::Consistent) return true;
  if (copied == Capture::Copied::OtherProgram) {
    // A thread that is exiting has no memory either.
    os::ProcessMemory memory(target_->pid);
    if (!target_->runs_same_program(memory)) departed_ = true;
    end(thread);
  } else if (++thread.attempts < kMaxAttempts) {
    set_phase(thread, Thread::Phase::AwaitingRetry);
  } else {
    thread.stack_is_of_schedule = false;
    report(thread, runnable_state(thread), {.unreadable = true});
  }
  return false;
}

ThreadState ProcessSampler::runnable_state(Thread& thread) const {
  // The sample of a late stop stands for all the ticks since.
  const bool is_late = thread.tick != bench_.tick;
  const auto weight = bench_.tick_weight + (bench_.tick_time - thread.last_ran);
  const bool has_not_run = is_late && thread.schedule.on_cpu - thread.on_cpu_at_tick <
                                          (bench_.tick_time - thread.last_ran) / 2;
  if (has_not_run) thread.cpu_wait.mark(weight);
  const bool waits = has_not_run || thread.cpu_wait.should_mark(weight);
  return waits ? ThreadState::WaitingForCpu : ThreadState::Running;
}

void ProcessSampler::set_phase(Thread& thread, Thread::Phase phase) {
  if (thread.phase == Thread::Phase::Settled) unsettled_.push_back(&thread);
  thread.phase = phase;
  if (phase == Thread::Phase::AwaitingRetry) thread.retry_at = Clock::now() + kRetryDelay;
  if (phase == Thread::Phase::Settled) std::erase(unsettled_, &thread);
}

void ProcessSampler::report(Thread& thread, ThreadState state, const RawStack& stack) {
  thread.state = state;
  set_phase(thread, Thread::Phase::Settled);
  bench_.batch.updates.push_back({Update::Kind::Stack, state, thread.tick, thread.key, stack});
}

void ProcessSampler::report_capture(Thread& thread, ThreadState state,
                                    const std::optional<os::SystemCall>& call) {
  report(thread, state, bench_.capture.append_to(bench_.batch, call));
  if (std::exchange(is_paused_, target_->named_tasks.is_paused()) !=
      target_->named_tasks.is_paused()) {
    for (const auto& other : threads_) report_pause(*other, thread.tick);
  }
  if (bench_.options.tasks) report_tasks(thread, bench_.capture.tasks(), thread.tick);
  // Threads are mostly named as they start.
  if (std::has_single_bit(++thread.captures) ||
      bench_.tick_time - thread.named_at > kNameInterval) {
    thread.named_at = bench_.tick_time;
    report_name(thread);
  }
}

void ProcessSampler::report_pause(const Thread& thread, TickNumber tick) {
  if (thread.phase == Thread::Phase::Ended) return;
  bench_.batch.updates.push_back(
      {is_paused_ ? Update::Kind::Pause : Update::Kind::Resume, thread.state, tick, thread.key});
}

void ProcessSampler::report_tasks(Thread& thread, std::span<const cpython::SuspendedTask> tasks,
                                  TickNumber tick) {
  Batch::NewThread next{bench_.next_thread_key, target_.get(), thread.tid};
  thread.tasks.update(tasks, tick, next, bench_.batch);
  bench_.next_thread_key = next.key;
}

void ProcessSampler::report_name(Thread& thread) {
  std::string name = "MainThread";
  if (thread.tid != target_->pid) {
    os::ProcessMemory live(thread.tid);
    name = target_->python.thread_name(live, thread.tid_inside, bench_.capture.python());
    thread.has_python_name = thread.has_python_name || !name.empty();
    if (!thread.has_python_name) {
      name = os::read_proc(target_->pid, fmt::format("task/{}/comm", thread.tid)).value_or("");
      if (name.ends_with('\n')) name.pop_back();
    }
  }
  if (name.empty() || name == thread.name) return;
  thread.name = name;
  bench_.batch.thread_names.emplace_back(thread.key, std::move(name));
}

Clock::time_point ProcessSampler::next_retry() const {
  auto first = Clock::time_point::max();
  for (const Thread* thread : unsettled_) {
    if (thread->phase == Thread::Phase::AwaitingRetry) first = std::min(first, thread->retry_at);
  }
  return first;
}

void ProcessSampler::retry() {
  for (Thread* thread : std::vector(unsettled_)) {
    if (thread->phase != Thread::Phase::AwaitingRetry || Clock::now() < thread->retry_at) continue;
    if (thread->read_schedule()) {
      look_at(*thread);
    } else {
      end(*thread);
    }
  }
}

void ProcessSampler::give_up_stops_before(Clock::time_point time) {
  const auto is_overdue = [time](const Thread* thread) { return thread->last_ran < time; };
  if (std::none_of(unsettled_.begin(), unsettled_.end(), is_overdue)) return;
  for (Thread* thread : std::vector(unsettled_)) {
    if (!is_overdue(thread)) continue;
    thread->attempts = kMaxAttempts;
    read_without_stop(*thread);
  }
}

TickNumber ProcessSampler::settled_before() const {
  TickNumber first = bench_.tick + 1;
  for (const Thread* thread : unsettled_) first = std::min(first, thread->tick);
  return first;
}

void ProcessSampler::find_children(std::vector<Sampler::Child>& children) {
  for (const auto& thread : threads_) {
    if (!std::exchange(thread->may_have_children, false)) continue;
    for (const pid_t child : thread->probe.children()) {
      children.push_back({child, target_->pid});
    }
  }
}

}  // namespace pysample::sampler
