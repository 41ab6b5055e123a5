// What the kernel tells about threads without disturbing them.
#pragma once

#include <chrono>
#include <ctime>
#include <optional>
#include <vector>

#include "pysample/os/kernel_file.hpp"
#include "pysample/os/registers.hpp"
#include "pysample/os/schedule.hpp"

namespace pysample::os {

struct ThreadStatus {
  char letter = 'X';  // As ps prints it; 'X' once the thread is gone.
  unsigned core = 0;  // The one that the thread runs on, waits for, or last ran on.
  std::chrono::microseconds cpu_time{};  // In steps of 10 ms.

  [[nodiscard]] bool has_ended() const { return letter == 'Z' || letter == 'X'; }
};

// Whether the kernel's `schedstat` files have figures. Otherwise, schedules are estimated.
bool kernel_keeps_schedules();

class ThreadProbe {
 public:
  ThreadProbe(pid_t pid, pid_t tid);

  // Empty once the thread is gone.
  std::optional<Schedule> schedule();
  // Empty while the thread is runnable.
  [[nodiscard]] std::optional<ThreadContext> blocked_at() const;
  [[nodiscard]] ThreadStatus status() const;
  // How often the thread has given up its core of its own accord.
  std::optional<std::uint64_t> sleep_count();

  std::vector<pid_t> children();

 private:
  std::optional<Schedule> estimate_schedule();

  pid_t pid_, tid_;
  KernelFile schedstat_, syscall_, stat_;
  std::optional<KernelFile> children_, status_;
  bool was_asked_for_children_ = false;
  ScheduleEstimate estimate_;
};

class ProcessProbe {
 public:
  explicit ProcessProbe(pid_t pid);

  [[nodiscard]] std::size_t thread_count() const { return tasks_.subfolder_count(); }
  // The sum of Schedule::on_cpu over all threads, past ones included.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> cpu_time() const;

 private:
  KernelFile tasks_;
  std::optional<clockid_t> clock_;
};

}  // namespace pysample::os
