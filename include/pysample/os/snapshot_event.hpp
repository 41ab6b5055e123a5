// A snapshot is a copy of a running thread's registers and stack that the kernel takes in a timer
// interrupt, through a perf event. It is no signal to the thread, so no system call notices it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <memory>
#include <optional>
#include <vector>

#include "pysample/os/file_descriptor.hpp"
#include "pysample/os/registers.hpp"

namespace pysample::os {

struct Snapshot {
  Registers registers;
  std::vector<std::byte> stack;  // From the stack pointer up.
  bool is_stack_cut = false;     // The stack goes on beyond what a perf event can copy.
  unsigned core = 0;
};

// Takes snapshots of one thread.
class SnapshotEvent {
 public:
  // Null if perf events are forbidden, or the user's allowance of locked memory is used up.
  static std::unique_ptr<SnapshotEvent> open(pid_t tid);
  SnapshotEvent(const SnapshotEvent&) = delete;
  SnapshotEvent& operator=(const SnapshotEvent&) = delete;
  ~SnapshotEvent();

  // The snapshot is taken once the thread has run a little, and is outside the kernel. It sends
  // kWakeSignal to `listener`, a thread of this process.
  void request(pid_t listener);
  // Likewise, but only once the thread has run for `delay`. If the thread is in the kernel just
  // then, no snapshot comes.
  void request_after(std::chrono::nanoseconds delay, pid_t listener);
  // False if the snapshot has not been taken yet.
  bool take(Snapshot& snapshot);
  // How long the thread has run since `request`.
  [[nodiscard]] std::chrono::nanoseconds time_run() const;
  void cancel();

  [[nodiscard]] bool is_cheap_to_keep() const;

 private:
  SnapshotEvent(FileDescriptor descriptor, void* mapping);

  void enable(std::chrono::nanoseconds period, pid_t listener);

  FileDescriptor descriptor_;
  void* mapping_;
  pid_t listener_ = 0;
  std::chrono::nanoseconds period_;
  bool has_unused_request_ = false;
};

// Empty if this user may not take snapshots. The first perf event on a host takes milliseconds to
// open, so call this where waiting does no harm, and keep the result to make later ones quick.
FileDescriptor open_first_perf_event();

}  // namespace pysample::os
