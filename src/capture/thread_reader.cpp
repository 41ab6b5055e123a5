#include "thread_reader.hpp"

#include "pysample/os/system_calls.hpp"

namespace pysample::capture {
namespace {

using Copied = StackCopier::Copied;
using profile::ThreadState;

// Reading a running thread is cheap, and often fails where calls are short. In such code two torn
// reads can also agree by chance, so for some samples after a failure a third read must agree too.
constexpr int kMovingReads = 16;
constexpr int kTripleReadSamples = 32;
// A wake-up that does not take the core at once leaves it to the thread for far longer than this.
// An unchanged stack would not show that, since a function leaves its frame behind as it returns.
constexpr std::chrono::microseconds kPromptWait{20};

ThreadState state_from_letter(char letter) {
  if (letter == 'D') return ThreadState::DiskWait;
  return letter == 'T' || letter == 't' ? ThreadState::Stopped : ThreadState::Sleeping;
}

}  // namespace

Copied ThreadReader::copy(StackCopier& copier, const os::Registers* registers) {
  return copier.copy(
      {&process_.target, &control_.memory(), ids_.tid, ids_.tid_inside, &prediction_}, registers);
}

Observation ThreadReader::failure_of(Copied copied) {
  if (copied == Copied::Inconsistent) return Observation::Torn;
  // An exiting thread has no memory either, so the process's memory is read to tell whether the
  // whole process has ended or called exec.
  Target& target = process_.target;
  if (!target.runs_same_program(target.space->memory())) process_.has_departed = true;
  return Observation::Gone;
}

unsigned ThreadReader::core() {
  if (!core_) core_ = control_.core();
  return *core_;
}

Observation ThreadReader::look(Station& station) {
  if (std::exchange(torn_at_slices_, std::nullopt) == activity_.schedule().slices) {
    torn_at_slices_ = activity_.schedule().slices;
    return Observation::NotYetRun;
  }
  core_.reset();
  StackCopier& copier = station.copier;
  if (const auto blocked = control_.blocked_at()) return read_blocked(copier, *blocked);
  // A thread without Python frames has no stack to tear.
  if (!activity_.had_python_frames() && copy(copier, nullptr) == Copied::Consistent &&
      copier.python().frames.empty()) {
    return report_running(copier, false);
  }
  // A snapshot must wake a station on the thread's core, and only a pinned one is sure to be there.
  const bool needs_pinned = process_.wants_registers() && control_.may_have_snapshots();
  if (core() == station.present_core() && (station.is_pinned() || !needs_pinned)) {
    held_on_ = core_;
    return read_held(copier);
  }
  // An estimated schedule would not show that the thread has taken its core back from a station.
  const bool may_hold =
      process_.may_stop && (!activity_.schedule().is_estimated || core() == station.present_core());
  return may_hold ? Observation::OnOtherCore : read_moving(copier, false);
}

Observation ThreadReader::look_moving(Station& station, bool is_last_look) {
  core_.reset();
  torn_at_slices_.reset();
  if (const auto blocked = control_.blocked_at()) return read_blocked(station.copier, *blocked);
  return read_moving(station.copier, is_last_look);
}

// A blocked thread is read without a stop, which would make calls such as epoll_wait fail.
Observation ThreadReader::read_blocked(StackCopier& copier, const os::ThreadContext& blocked) {
  const os::ThreadStatus status = control_.status();
  if (status.has_ended() || blocked.sp() == 0) return Observation::Gone;
  const os::Schedule before = activity_.schedule();
  const Copied copied = copy(copier, &blocked.registers);
  if (!activity_.read_schedule()) return Observation::Gone;
  if (activity_.schedule() != before) return Observation::Moved;
  if (copied != Copied::Consistent) return failure_of(copied);
  is_blocked_midway_ = blocked.call && os::can_block_midway(*blocked.call);
  activity_.note_look(state_from_letter(status.letter), true, !copier.python().frames.empty());
  report_.add(copier, {activity_.tick(), activity_.state()}, blocked.call);
  return Observation::Read;
}

// The station runs on the thread's core, so the thread stands still unless it gets a new slice.
Observation ThreadReader::read_held(StackCopier& copier) {
  const std::uint64_t slices = activity_.schedule().slices;
  const Copied copied = copy(copier, nullptr);
  if (copied == Copied::Consistent && process_.wants_registers()) report_.prepare(copier, true);
  if (!activity_.has_stood_still(slices)) return Observation::Moved;
  if (copied == Copied::Consistent) return report_running(copier, true);
  torn_at_slices_ = slices;
  return failure_of(copied);
}

Observation ThreadReader::read_moving(StackCopier& copier, bool is_last_look) {
  triple_reads_left_ = std::max(triple_reads_left_ - 1, 0);
  for (int read = 0; read < kMovingReads; ++read) {
    if (read > 0) triple_reads_left_ = kTripleReadSamples;
    const Copied copied = copy(copier, nullptr);
    if (copied == Copied::OtherProgram) return failure_of(copied);
    // An idle frame usually passes at once, but it stays while a tracing function runs, so the last
    // look accepts it.
    if (copied == Copied::Inconsistent || (copier.python().has_idle_frame && !is_last_look))
      continue;
    if (copier.second_look_finds_same_calls() &&
        (triple_reads_left_ == 0 || copier.second_look_finds_same_calls()))
      return report_running(copier, false);
  }
  return Observation::Torn;
}

Observation ThreadReader::report_running(StackCopier& copier, bool stands_still) {
  // Registers come when the thread uses its core, so they must not stand for a wait before that.
  // Within one call of MPI they may, since all of that is a wait.
  const bool yields = activity_.has_been_yielding();
  const bool is_in_mpi = !copier.last_copy().mpi_call.empty();
  if (yields && !is_in_mpi) report_.release();
  const bool may_swap = activity_.has_kept_running();
  activity_.note_look(std::nullopt, stands_still, !copier.python().frames.empty());
  const ThreadReport::Moment moment{activity_.tick(), activity_.state()};
  if (!process_.wants_registers()) {
    report_.add(copier, moment, std::nullopt);
    return Observation::Read;
  }
  if (!stands_still) report_.prepare(copier, false);
  if (report_.hold(copier, moment, may_swap)) return Observation::GlimpsedAgain;
  return yields && is_in_mpi ? Observation::GlimpsedInWait : Observation::Glimpsed;
}

Observation ThreadReader::complete(StackCopier& copier) {
  activity_.expect_new_stack();
  const bool may_swap = activity_.has_kept_running();
  return report_.complete(copier, may_swap) ? Observation::Completed : Observation::Mismatch;
}

// The snapshot wakes the station, which mostly takes the thread's core at once. The Python frames
// that have just been copied are then of the very moment of the snapshot.
bool ThreadReader::stands_at_snapshot(Station& station) {
  StackCopier& copier = station.copier;
  const std::uint64_t slices = activity_.schedule().slices;
  if (copier.python().frames.empty() || copier.snapshot().core != station.present_core() ||
      !activity_.read_schedule() || activity_.schedule().is_estimated)
    return false;
  // The thread needed one new time slice to reach its snapshot, and this station has ended that. If
  // it has had more, another core may have taken it meanwhile.
  const bool is_on_this_core =
      activity_.schedule().slices == slices + 1 || control_.core() == station.present_core();
  return is_on_this_core &&
         station.wait_for_core().value_or(Clock::duration::max()) <= kPromptWait &&
         copier.is_stack_of_snapshot();
}

Observation ThreadReader::read_snapshot(Station& station, bool has_woken) {
  StackCopier& copier = station.copier;
  const Copied copied = copy(copier, &copier.snapshot().registers);
  if (copied == Copied::Consistent && has_woken && stands_at_snapshot(station)) {
    const bool had_core = activity_.state() == ThreadState::Running;
    const Observation result = complete(copier);
    return result == Observation::Completed && had_core ? Observation::CompletedAtOnce : result;
  }
  // A thread that has gone on must still be in the call that the look found.
  if (copied == Copied::Consistent && report_.is_at_glimpse(copier) &&
      copier.use_snapshot(report_.glimpse().callee.function)) {
    return complete(copier);
  }
  activity_.read_schedule();
  return failure_of(copied == Copied::Consistent ? Copied::Inconsistent : copied);
}

Observation ThreadReader::read_timed_snapshot(Station& station, TickNumber tick,
                                              Clock::time_point time) {
  StackCopier& copier = station.copier;
  const Copied copied = copy(copier, &copier.snapshot().registers);
  if (copied != Copied::Consistent) return failure_of(copied);
  if (!stands_at_snapshot(station)) return Observation::Torn;
  activity_.begin_sample(tick, time);
  activity_.note_look(std::nullopt, false, true);
  report_.add(copier, {tick, activity_.state()}, std::nullopt);
  return Observation::CompletedAtOnce;
}

Observation ThreadReader::read_stopped(Station& station, const os::ThreadContext& stopped,
                                       const std::function<void()>& release) {
  const Copied copied = copy(station.copier, &stopped.registers);
  // The thread has run to its stop, and a second try starts from this reading.
  if (copied != Copied::Consistent) activity_.read_schedule();
  release();
  return copied == Copied::Consistent ? complete(station.copier) : failure_of(copied);
}

}  // namespace pysample::capture
