#include "thread_sampler.hpp"

#include <bit>

#include "pysample/os/system_calls.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;
using Copied = StackCopier::Copied;
using Hold = ThreadControl::Hold;
using profile::ThreadState;

// The process's CPU clock shows that a thread has woken up to one kernel tick late. After a sleep
// of this length, that error is under 1% of the sleep.
constexpr auto kDormantAfter = 500ms;
// A library's thread that usually gets a CPU within half a tick is asked only this often whether it
// has been woken. After a longer wait, it is asked at every tick for the second of these times.
constexpr TickNumber kTicksPerWakeCheck = 4;
constexpr auto kLongWaitRemembered = 2s;
constexpr auto kNameInterval = 1s;
// A check that is younger than this still holds: a thread that preempts the capture thread keeps
// the core for longer, unless it blocks in a system call.
constexpr auto kPromptRequest = 12us;
// On a slow machine no check is that quick, so a check also holds if it took at most this many
// times as long as the quickest one so far.
constexpr int kSlowCheckFactor = 3;
// A check that took longer is repeated, up to this many checks in all. Then the stop is given up.
constexpr int kLastChecks = 4;
// A stop that arrives more than this after its tick is taken to have waited for a CPU.
constexpr auto kPromptStop = 200us;
// The stops of a recording are over soon, so `dump` and `top` wait this long for their turn.
constexpr auto kTracerBusyTimeout = 200ms;
// Reading a running thread is cheap, and often fails where calls are short. In such code two torn
// reads can also agree by chance, so for some samples after a failure a third read must agree too.
constexpr int kMovingReads = 16;
constexpr std::uint64_t kTripleReadSamples = 32;

ThreadState state_from_letter(char letter) {
  if (letter == 'D') return ThreadState::DiskWait;
  return letter == 'T' || letter == 't' ? ThreadState::Stopped : ThreadState::Sleeping;
}

}  // namespace

bool ThreadSampler::read_schedule() {
  const auto now = control_->schedule();
  if (!now) return false;
  const auto slices = static_cast<std::int64_t>(now->slices - schedule_.slices);
  if (schedule_.slices > 0 && now->waiting - schedule_.waiting > slices * context_.tick_weight / 2)
    waited_long_until_ = context_.tick_time + kLongWaitRemembered;
  if (*now != schedule_) may_have_new_children_ = true;
  schedule_ = *now;
  cpu_wait_.observe_total(now->waiting);
  return true;
}

bool ThreadSampler::is_dormant() const {
  return sample_.phase == SampleState::Phase::Idle && state_ == ThreadState::Sleeping &&
         stack_is_of_schedule_ && context_.tick_time - tick_time_ > kDormantAfter;
}

bool ThreadSampler::check_for_change() {
  const os::Schedule before = schedule_;
  if (!read_schedule()) end();
  // A thread that is in a disk wait stops only after it, and has not waited for a CPU meanwhile.
  if (sample_.phase == SampleState::Phase::AwaitingStop && control_->status().letter == 'D')
    look_.blocked_state = ThreadState::DiskWait;
  if (sample_.phase != SampleState::Phase::Idle) return false;
  if (!stack_is_of_schedule_ || schedule_ != before) return true;
  // An estimate does not show whether a runnable thread has run.
  const bool was_runnable = state_ == ThreadState::Running || state_ == ThreadState::WaitingForCpu;
  if (schedule_.is_estimated && (was_runnable || !control_->blocked_at())) return true;

  // The thread has not run, but it may have been woken.
  if (context_.tick_time - tick_time_ > kDormantAfter / 2) control_->rest();
  const bool is_likely_asleep = state_ == ThreadState::Sleeping && !had_python_frames_ &&
                                context_.tick_time > waited_long_until_ &&
                                context_.tick % kTicksPerWakeCheck != 0;
  if (is_dormant() || is_likely_asleep || control_->blocked_at()) return false;
  cpu_wait_.mark(context_.tick_weight);
  if (std::exchange(state_, ThreadState::WaitingForCpu) != ThreadState::WaitingForCpu)
    push_update(Update::Kind::State, context_.tick);
  return false;
}

void ThreadSampler::begin_sample() {
  tick_ = context_.tick;
  tick_time_ = context_.tick_time;
  on_cpu_at_tick_ = schedule_.on_cpu;
  observe(Observation::HasRun);
}

void ThreadSampler::observe(Observation observation) {
  // After a wait, the schedule must be read again for a look to prove that the thread stood still.
  const bool may_look =
      sample_.is_under_way() && stopped_ == nullptr &&
      sample_.phase != SampleState::Phase::AwaitingSnapshot &&
      (observation != Observation::Woken || sample_.phase == SampleState::Phase::AwaitingCore);
  if (may_look) {
    const os::Schedule before = schedule_;
    if (!read_schedule()) {
      observation = Observation::Gone;
    } else if (observation == Observation::TimeIsUp && look_.is_torn_while_held &&
               schedule_ == before) {
      observation = Observation::NotYetRun;
    }
  }
  for (std::optional<Observation> next = observation; next;) {
    const Decision decision = decide(sample_, *next, control_->now());
    sample_ = decision.state;
    next = perform(decision.action);
  }
  if (awaits_snapshot_ && sample_.phase != SampleState::Phase::AwaitingSnapshot) {
    awaits_snapshot_ = false;
    control_->end_snapshot();
  }
}

void ThreadSampler::take_stop(const std::optional<os::ThreadContext>& stopped,
                              const std::function<void()>& release) {
  stopped_ = &stopped;
  release_ = &release;
  observe(Observation::Stopped);
  stopped_ = nullptr;
  release_ = nullptr;
}

std::optional<Observation> ThreadSampler::perform(Action action) {
  switch (action) {
    case Action::Look:
    case Action::LookMoving:
      return look(action == Action::Look);
    case Action::RequestStop:
      return request_stop();
    case Action::ReadStopped:
      return read_stopped();
    case Action::RequestSnapshot:
      return request_snapshot();
    case Action::CollectSnapshot:
      return collect_snapshot();
    case Action::Wait:
      break;
    case Action::Report:
      report();
      break;
    case Action::ReportUnreadable:
      stack_is_of_schedule_ = false;
      state_ = runnable_state();
      push_update(Update::Kind::Stack, tick_, {.unreadable = true});
      break;
    case Action::KeepReport:
      state_ = runnable_state();
      push_update(Update::Kind::State, tick_);
      break;
    case Action::EndThread:
      tick_ = context_.tick;
      report_asyncio_tasks({});
      push_update(Update::Kind::End, tick_);
      break;
  }
  return std::nullopt;
}

Copied ThreadSampler::copy(const os::Registers* registers, bool expects_stop) {
  const Copied copied = context_.copier.copy(
      {&process_.target, &control_->memory(), ids_.tid, ids_.tid_inside, &prediction_},
      context_.options.native ? registers : nullptr, expects_stop);
  look_.copy_number = context_.copier.copy_number();
  look_.has_native_frames = registers != nullptr;
  return copied;
}

Observation ThreadSampler::failure_of(Copied copied) {
  if (copied == Copied::Inconsistent) return Observation::Torn;
  // An exiting thread has no memory either, so the process's memory is read to tell whether the
  // whole process has ended or called exec.
  Target& target = process_.target;
  if (!target.runs_same_program(target.space->memory())) process_.has_departed = true;
  return Observation::Gone;
}

bool ThreadSampler::has_stood_still() {
  const std::uint64_t slices = schedule_.slices;
  look_.checked_at = control_->now();
  const bool exists = read_schedule();
  context_.quickest_check = std::min(context_.quickest_check, control_->now() - look_.checked_at);
  // An estimate has the same slices before and after a thread has run and gone to sleep.
  return exists && schedule_.slices == slices &&
         !(schedule_.is_estimated && control_->blocked_at());
}

// The last check before a stop. It ends with a reading of the clock, which needs no system call,
// because the scheduler mostly takes a core away as a system call returns.
bool ThreadSampler::still_stands_still() {
  const auto is_recent = [this] {
    const auto age = control_->now() - look_.checked_at;
    return age < kPromptRequest || age / kSlowCheckFactor < context_.quickest_check;
  };
  // A thread that is pinned here can run only while the capture thread does not.
  if (look_.is_pinned_here && control_->now() - look_.checked_at < kPromptRequest) return true;
  for (int check = 0; check < kLastChecks; ++check) {
    if (!has_stood_still()) return false;
    if (is_recent()) return true;
  }
  return false;
}

Observation ThreadSampler::look(bool may_hold) {
  look_ = {};
  if (const auto blocked = control_->blocked_at()) return read_blocked(*blocked);
  if (!may_hold) return read_moving();
  // A thread without Python frames has no stack to tear, and no callable to look at.
  if (!had_python_frames_ && copy(nullptr) == Copied::Consistent &&
      context_.copier.python().frames.empty()) {
    return choose_how_to_go_on();
  }
  switch (control_->hold_core(process_.may_stop)) {
    case Hold::PinnedHere:
      return read_held(true);
    case Hold::Held:
      // The thread could run until its core was held, so it may have blocked meanwhile.
      if (const auto blocked = control_->blocked_at()) return read_blocked(*blocked);
      return read_held(false);
    case Hold::Pending:
      return Observation::CorePending;
    case Hold::Impossible:
      break;
  }
  return Observation::CoreUnavailable;
}

// A blocked thread is read without a stop, which would make calls such as epoll_wait fail.
Observation ThreadSampler::read_blocked(const os::ThreadContext& blocked) {
  const os::ThreadStatus status = control_->status();
  if (status.has_ended() || blocked.sp() == 0) return Observation::Gone;
  const os::Schedule before = schedule_;
  const Copied copied = copy(&blocked.registers);
  if (!read_schedule()) return Observation::Gone;
  if (schedule_ != before) return Observation::Moved;
  if (copied != Copied::Consistent) return failure_of(copied);
  look_.blocked_state = state_from_letter(status.letter);
  look_.call = blocked.call;
  look_.stands_still = true;
  return Observation::Read;
}

Observation ThreadSampler::read_held(bool is_pinned_here) {
  // A thread that is pinned here cannot run before it stops, so this copy can serve that stop too.
  const Copied copied =
      copy(nullptr, is_pinned_here && process_.may_stop && context_.options.native);
  if (copied != Copied::Consistent) {
    look_.is_torn_while_held = has_stood_still();
    return look_.is_torn_while_held ? failure_of(copied) : Observation::Moved;
  }
  look_.stands_still = true;
  look_.is_pinned_here = is_pinned_here;
  const Observation next = choose_how_to_go_on();
  return has_stood_still() ? next : Observation::Moved;
}

Observation ThreadSampler::read_moving() {
  StackCopier& copier = context_.copier;
  for (int read = 0; read < kMovingReads; ++read) {
    if (read > 0) triple_read_until_ = samples_ + kTripleReadSamples;
    const Copied copied = copy(nullptr);
    if (copied == Copied::OtherProgram) return failure_of(copied);
    // An idle frame usually passes at once, but it stays while a tracing function runs, so the last
    // look accepts it.
    if (copied == Copied::Inconsistent || (copier.python().has_idle_frame && !sample_.is_last_look))
      continue;
    if (copier.second_look_finds_same_calls() &&
        (samples_ >= triple_read_until_ || copier.second_look_finds_same_calls()))
      return choose_how_to_go_on();
  }
  return Observation::Torn;
}

Observation ThreadSampler::choose_how_to_go_on() {
  if (!context_.options.native || !process_.may_stop) return Observation::Read;
  const cpython::PythonStack& python = context_.copier.python();
  look_.running = process_.classifier.classify(python, context_.copier.callee());
  RouteInput input{look_.running.code, history(), look_.stands_still, !python.frames.empty(),
                   control_->snapshots()};
  const bool has_history =
      input.code == Code::Foreign || input.code == Code::System || input.history.was_in_risky_call;
  if (input.code == Code::Foreign && input.snapshots == Snapshots::Forbidden)
    add_cpu_times(input.history);
  const Route route = choose_route(input);
  if (has_history) {
    // This sample counts as a failure until its snapshot has matched.
    if (route != Route::Stop) ++input.history.failed_snapshots;
    set_history(input.history);
  }
  if (route == Route::None) return Observation::Read;
  return route == Route::Stop ? Observation::ReadForStop : Observation::ReadForSnapshot;
}

CodeHistory ThreadSampler::history() const {
  const cpython::PythonStack& python = context_.copier.python();
  return python.frames.empty() ? history_outside_python_ : process_.classifier.history(python);
}

void ThreadSampler::set_history(const CodeHistory& history) {
  const cpython::PythonStack& python = context_.copier.python();
  if (python.frames.empty()) {
    history_outside_python_ = history;
  } else {
    process_.classifier.set_history(python, history);
  }
}

void ThreadSampler::add_cpu_times(CodeHistory& history) {
  const os::CpuTimes before = std::exchange(cpu_times_, control_->status().times);
  const auto read_at = std::exchange(cpu_times_read_at_, samples_);
  if (read_at && cpu_times_.user >= before.user && cpu_times_.kernel >= before.kernel) {
    history.add({cpu_times_.user - before.user, cpu_times_.kernel - before.kernel},
                std::max<std::uint64_t>(samples_ - *read_at, 1));
  }
}

Observation ThreadSampler::request_stop() {
  using Request = os::Tracer::Request;
  Clock::time_point checked;
  const Request request = control_->request_stop([&] {
    const bool is_safe = !look_.stands_still || still_stands_still();
    checked = control_->now();
    return is_safe;
  });
  look_.was_stop_prompt = control_->now() - checked < kPromptRequest;
  if (request == Request::Withdrawn) return Observation::Withdrawn;
  if (request == Request::Sent) {
    process_.refusals_in_a_row = 0;
    return Observation::Requested;
  }
  // The kernel also refuses a thread that is exiting.
  if (request != Request::Refused || control_->status().has_ended()) return Observation::Refused;
  // A debugger never lets go of the thread, so there is no more waiting once a wait has failed.
  if (context_.options.shares_tracer && process_.refusals_in_a_row == 0 &&
      control_->now() < tick_time_ + kTracerBusyTimeout) {
    return Observation::TracerBusy;
  }
  if (++process_.refusals_in_a_row > kMaxFailures)
    context_.notify({Notice::Kind::CannotStop, process_.target.pid});
  return Observation::Refused;
}

Observation ThreadSampler::read_stopped() {
  if (!*stopped_) return Observation::Gone;
  const os::ThreadContext& stopped = **stopped_;
  bool has_run = !look_.is_pinned_here;
  // After a late stop the schedule is read again, so that a thread that waits for a CPU is not
  // stopped a second time before it has run.
  if (!look_.was_stop_prompt || stopped.call || control_->now() - tick_time_ > kPromptStop) {
    const std::uint64_t slices = schedule_.slices;
    if (!read_schedule()) return Observation::Gone;
    // The thread needs one time slice to stop, in which it runs none of the program's code.
    has_run = has_run || schedule_.slices != slices + 1;
  }
  const bool is_copy_current = !has_run && look_.copy_number == context_.copier.copy_number();
  const Copied copied = is_copy_current && context_.copier.add_registers(stopped.registers)
                            ? Copied::Consistent
                            : copy(&stopped.registers);
  (*release_)();
  look_.has_native_frames = look_.stands_still = true;
  look_.call = stopped.call;
  return copied == Copied::Consistent ? Observation::Read : failure_of(copied);
}

Observation ThreadSampler::request_snapshot() {
  awaits_snapshot_ = control_->request_snapshot();
  if (!awaits_snapshot_) return Observation::Refused;
  look_.python_hash = context_.copier.python_hash();
  stack_is_of_schedule_ = false;
  report_stack(ThreadState::Running);
  return Observation::Requested;
}

Observation ThreadSampler::collect_snapshot() {
  using State = ThreadControl::SnapshotState;
  StackCopier& copier = context_.copier;
  const State state = control_->take_snapshot(copier.snapshot());
  if (state == State::NotYetRun) return Observation::NotYetRun;
  // The thread went on after its snapshot, so its native stack counts only if the thread is still
  // in the call that the look found.
  const bool matches =
      state == State::Taken && copy(&copier.snapshot().registers) == Copied::Consistent &&
      copier.python_hash() == look_.python_hash && copier.use_snapshot(look_.running.function);
  if (tick_ != context_.tick) read_schedule();
  if (!matches) return Observation::SnapshotFailed;
  look_.stands_still = false;
  CodeHistory known = history();
  known.failed_snapshots = 0;
  set_history(known);
  return Observation::SnapshotMatches;
}

void ThreadSampler::learn_from_native_stack() {
  const cpython::PythonStack& python = context_.copier.python();
  const bool is_risky = look_.call && os::can_be_cut_short(*look_.call);
  // An operator, or a thread without Python frames, has no callable that tells whose code it runs.
  const bool is_unknown =
      python.frames.empty() ||
      (!look_.blocked_state && look_.running.code == Code::Foreign && !look_.running.has_callee);
  if (!is_risky && !is_unknown) return;
  CodeHistory known = history();
  known.was_in_risky_call = known.was_in_risky_call || is_risky;
  if (is_unknown) known.is_numerical = process_.classifier.is_numerical(context_.copier.native());
  set_history(known);
}

void ThreadSampler::report() {
  // A running thread that was merely held may block at once, and must then be read again.
  stack_is_of_schedule_ = look_.stands_still && look_.has_native_frames;
  report_stack(look_.blocked_state ? *look_.blocked_state : runnable_state());
  if (look_.has_native_frames && context_.options.native) learn_from_native_stack();
}

void ThreadSampler::report_stack(ThreadState state) {
  StackCopier& copier = context_.copier;
  const RunningCode& running = look_.running;
  // Bytecode has no native frames beneath it that a user would miss.
  const bool has_gap = context_.options.native && process_.may_stop && !look_.has_native_frames &&
                       (running.has_callee || running.code != Code::Interpreter);
  state_ = state;
  push_update(Update::Kind::Stack, tick_,
              has_gap ? copier.append_with_gap(context_.batch, running.function,
                                               running.code == Code::System)
                      : copier.append_to(context_.batch, look_.call));
  had_python_frames_ = !copier.python().frames.empty();
  if (context_.options.asyncio) report_asyncio_tasks(copier.asyncio_tasks());
  // Threads are mostly named as they start, so the name is also read at samples 1, 2, 4, 8, etc.
  if (std::has_single_bit(++samples_) || context_.tick_time - named_at_ > kNameInterval) {
    named_at_ = context_.tick_time;
    report_name();
  }
}

void ThreadSampler::report_name() {
  std::string name = "MainThread";
  if (ids_.tid != process_.target.pid) {
    name = process_.target.python.thread_name(control_->memory(), ids_.tid_inside,
                                              context_.copier.python());
    has_python_name_ = has_python_name_ || !name.empty();
    if (!has_python_name_) name = control_->kernel_name();
  }
  if (name.empty() || name == name_) return;
  name_ = name;
  context_.batch.thread_names.emplace_back(ids_.key, std::move(name));
}

void ThreadSampler::report_asyncio_tasks(std::span<const cpython::AsyncioTask> tasks) {
  Batch::NewThread next{context_.next_thread_key, &process_.target, ids_.tid};
  asyncio_tasks_.update(tasks, tick_, next, context_.batch);
  context_.next_thread_key = next.key;
}

void ThreadSampler::push_update(Update::Kind kind, TickNumber tick, const RawStack& stack) {
  context_.batch.updates.push_back({kind, state_, tick, ids_.key, stack});
}

ThreadState ThreadSampler::runnable_state() {
  // A late sample stands for all the ticks since its own.
  const auto late_by = context_.tick_time - tick_time_;
  const auto weight = context_.tick_weight + late_by;
  const bool has_not_run =
      tick_ != context_.tick && schedule_.on_cpu - on_cpu_at_tick_ < late_by / 2;
  if (has_not_run) cpu_wait_.mark(weight);
  const bool waits = has_not_run || cpu_wait_.should_mark(weight);
  return waits ? ThreadState::WaitingForCpu : ThreadState::Running;
}

std::vector<pid_t> ThreadSampler::changed_children() {
  if (!std::exchange(may_have_new_children_, false)) return {};
  const std::vector<pid_t> before = std::exchange(children_, control_->children());
  return before == children_ ? std::vector<pid_t>() : children_;
}

}  // namespace pysample::capture
