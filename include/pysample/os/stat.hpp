// The `stat` file of a process or a thread in /proc.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include "pysample/os/kernel_file.hpp"

namespace pysample::os {

struct Stat {
  char state = '?';  // As ps prints it.
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  bool is_exiting = false;
  bool is_fork = false;  // It has not called exec since it was forked.
  std::uint64_t minor_faults = 0;
  std::uint64_t major_faults = 0;
  // The kernel rounds these three down to its clock ticks, which are 10 ms long.
  std::chrono::microseconds user_time{};
  std::chrono::microseconds system_time{};
  // The CPU time of the children that it has waited for, and of those that they have waited for.
  std::chrono::microseconds children_time{};
  std::uint64_t threads = 0;
  std::uint64_t start_ticks = 0;  // Since boot. With the pid, it identifies a process.
  std::uint64_t mapped_bytes = 0;
  std::uint64_t resident_kib = 0;
  unsigned core = 0;  // The one that the thread runs on, waits for, or last ran on.

  // A main thread that has exited is a zombie while the other threads live on.
  [[nodiscard]] bool has_process_ended() const {
    return (state == 'Z' || state == 'X') && threads <= 1;
  }
};

// These two allocate nothing, so a tick may use them. They give nothing for a task that is gone.
std::optional<Stat> parse_stat(std::string_view text);
std::optional<Stat> read_stat(const KernelFile& file);

}  // namespace pysample::os
