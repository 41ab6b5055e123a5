// What the kernel tells about threads without disturbing them. Descriptors are kept open, which
// makes a question cheap and ties it to this very thread, even if its id is reused.
#pragma once

#include <chrono>
#include <ctime>
#include <optional>

#include <vector>
#include "pysample/os/file_descriptor.hpp"
#include "pysample/os/registers.hpp"

namespace pysample::os {

struct Schedule {
  std::chrono::nanoseconds on_cpu{};   // Of a running thread, it moves only at the kernel's tick.
  std::chrono::nanoseconds waiting{};  // For a CPU. A wait counts once it is over.
  std::uint64_t slices = 0;

  bool operator==(const Schedule&) const = default;
};

class ThreadProbe {
 public:
  ThreadProbe(pid_t pid, pid_t tid);

  // Empty once the thread is gone.
  [[nodiscard]] std::optional<Schedule> schedule() const;
  // Empty while the thread is runnable.
  [[nodiscard]] std::optional<ThreadContext> blocked_at() const;
  // As ps prints it; 'X' once the thread is gone.
  [[nodiscard]] char state() const;

  std::vector<pid_t> children();

 private:
  pid_t pid_, tid_;
  FileDescriptor schedstat_, syscall_, stat_, children_;
  bool was_asked_ = false;
};

class ProcessProbe {
 public:
  explicit ProcessProbe(pid_t pid);

  [[nodiscard]] std::size_t thread_count() const;
  // The sum of Schedule::on_cpu over all threads, past ones included.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> cpu_time() const;

 private:
  FileDescriptor tasks_;
  std::optional<clockid_t> clock_;
};

}  // namespace pysample::os
