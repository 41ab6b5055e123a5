#pragma once

#include "watch.hpp"

namespace pysample::meters {

using BytesByLibrary = std::map<std::string, std::uint64_t>;

// What is resident of the reservations, by the library that has made each. `smaps` is that file of
// /proc.
BytesByLibrary resident_in(std::string_view smaps,
                           std::span<const collector::Reservation> reservations);

// Measures the allocators that some libraries of a process have of their own. That takes a walk
// over all of the process's pages, so it is done only after the resident memory has changed.
class OwnAllocators {
 public:
  // What a fork has at its first walk counts for its parent.
  OwnAllocators(pid_t pid, bool is_fork) : pid_(pid), has_inherited_(is_fork) {}

  [[nodiscard]] bool is_due(Clock::time_point now) const;
  // Empty if nothing has changed.
  BytesByLibrary measure(std::span<const collector::Reservation> reservations,
                         Clock::time_point now);
  // Never, until the process has a reservation.
  [[nodiscard]] Clock::time_point next_check(Clock::time_point now) const;

 private:
  pid_t pid_;
  bool has_inherited_;
  bool has_reservations_ = false;
  std::uint64_t private_bytes_ = 0;  // At the last walk.
  BytesByLibrary inherited_, measured_;
  int quiet_walks_ = 0;
  Clock::time_point earliest_walk_;
};

}  // namespace pysample::meters
