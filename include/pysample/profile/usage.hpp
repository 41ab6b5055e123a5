// What a recording holds beside its stacks: the resources that a process uses, and may use.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "pysample/profile/counters.hpp"

namespace pysample::profile {

struct Usage {
  std::array<std::uint64_t, kCounterCount> values{};  // By the counter's id.

  std::uint64_t& operator[](Counter counter) { return values[static_cast<std::size_t>(counter)]; }
  std::uint64_t operator[](Counter counter) const {
    return values[static_cast<std::size_t>(counter)];
  }
  double operator()(Counter counter) const {
    return static_cast<double>(values[static_cast<std::size_t>(counter)]);
  }
  [[nodiscard]] double seconds(Counter counter) const { return (*this)(counter) / 1e6; }
  [[nodiscard]] double bytes(Counter kibibytes) const { return (*this)(kibibytes)*1024; }
  [[nodiscard]] double cpu_seconds() const {
    return seconds(Counter::UserTime) + seconds(Counter::SystemTime);
  }
  void add_totals(const Usage& other) {
    for (const CounterInfo& counter : kCounters) {
      if (counter.is_total()) (*this)[counter.id] += other[counter.id];
    }
  }
  // Makes the totals count from `base`.
  void subtract_totals(const Usage& base) {
    for (const CounterInfo& counter : kCounters) {
      if (counter.is_total())
        (*this)[counter.id] -= std::min((*this)[counter.id], base[counter.id]);
    }
  }
  bool operator==(const Usage&) const = default;
};

struct ThreadTimes {
  std::uint64_t on_cpu = 0;  // Microseconds.
  std::uint64_t in_run_queue = 0;
  bool operator==(const ThreadTimes&) const = default;
};

// The numbers are part of the file format.
enum class MemoryLimit : std::uint8_t { Unknown = 0, Host = 1, Cgroup = 2, Slurm = 3 };

struct Limits {
  std::vector<std::uint32_t> cores;     // Where its busy threads may run, in order.
  std::uint32_t available_cores = 0;    // The cores of the host or cpuset, before any binding.
  std::uint32_t cpu_quota_percent = 0;  // Of one core; 0 for none.
  MemoryLimit memory_limit = MemoryLimit::Unknown;
  std::uint64_t memory_bytes = 0;
  std::string memory_scope;  // Processes of one host with the same scope share that limit.
  std::vector<std::string> thread_variables;  // Such as OMP_NUM_THREADS=4.
  // What a Slurm job has been given: its cores on this host, and its time. 0 if that is not known.
  std::uint32_t slurm_cores = 0, slurm_seconds = 0;
  bool operator==(const Limits&) const = default;
};

// The descendants of a recording's processes that are not Python, and so have no samples.
struct CompiledChildren {
  std::string busiest;           // The name of the one that computes now. Empty while none does.
  std::uint64_t cpu_micros = 0;  // Of all of them so far.
};

// A process that has run on the cores of a recording's process while that waited for a CPU.
struct Competitor {
  std::uint32_t pid = 0;
  std::string name;
  std::uint64_t cpu_micros = 0;
};

// The latest readings of one process.
struct Resources {
  Usage usage;
  Limits limits;
};

}  // namespace pysample::profile
