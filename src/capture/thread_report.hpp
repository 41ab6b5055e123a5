#pragma once

#include <string>

#include "asyncio_threads.hpp"
#include "process_context.hpp"
#include "thread_control.hpp"

namespace pysample::capture {

// Puts what has been read of one thread into the process's batch. A glimpse is held back, in the
// hope of a whole stack that takes its place.
class ThreadReport {
 public:
  struct Moment {
    TickNumber tick = 0;
    profile::ThreadState state = profile::ThreadState::Running;
  };

  ThreadReport(const ThreadIds& ids, ThreadControl& control, ProcessContext& process)
      : ids_(ids), control_(control), process_(process) {}

  // These four take the copier's last copy. `call` is the system call that the thread is in.
  void add(StackCopier& copier, Moment moment, const std::optional<os::SystemCall>& call);
  // Makes a glimpse of it. This may read the thread's memory, so it is part of the look.
  void prepare(StackCopier& copier, bool stands_still) {
    process_.glimpses.fill(copier, stands_still, prepared_);
  }
  // `may_swap` is as for `complete`, for the time since the glimpse that is held.
  // True if that glimpse is at the same place as the one that is held, which then stands for both.
  bool hold(const StackCopier& copier, Moment moment, bool may_swap);
  // False if the copy may not take the place of the glimpse. Without `may_swap`, it may only if it
  // is at the same place.
  bool complete(StackCopier& copier, bool may_swap);

  // Reports the glimpses that are held as they are.
  void release();
  [[nodiscard]] const Glimpse& glimpse() const { return glimpse_; }  // The one that was last held.
  [[nodiscard]] bool is_at_glimpse(const StackCopier& copier) const;
  // The earliest tick that a held glimpse stands for, and its time.
  [[nodiscard]] std::optional<std::pair<TickNumber, Clock::time_point>> held_since() const;

  void add_state(Moment moment) { push(Update::Kind::State, moment); }
  void add_unreadable(Moment moment);
  void add_end(Moment moment);

 private:
  struct Held {
    Moment first, latest;
    Clock::time_point since;
    std::uint64_t place = 0;
  };

  void push(Update::Kind kind, Moment moment, const RawStack& stack = {});
  void release_earlier();
  void push_whole(StackCopier& copier, Moment moment, const std::optional<os::SystemCall>& call);
  void add_progress(const StackCopier& copier, TickNumber tick);
  void add_name_and_tasks(const StackCopier& copier, TickNumber tick);
  void add_name(const cpython::PythonStack& python);
  void add_asyncio_tasks(std::span<const cpython::AsyncioTask> tasks, TickNumber tick);

  const ThreadIds& ids_;
  ThreadControl& control_;
  ProcessContext& process_;

  std::optional<Held> held_;
  // The glimpse of the tick before `held_`, if its registers are late. It may still get those.
  std::optional<Held> earlier_;
  Glimpse glimpse_, earlier_glimpse_, prepared_;  // Their buffers are kept between samples.
  AsyncioThreads asyncio_tasks_;
  std::uint64_t looks_ = 0;
  std::string name_;
  bool had_progress_ = false;
  bool has_python_name_ = false;
  Clock::time_point named_at_;
};

}  // namespace pysample::capture
