#pragma once

#include <array>
#include <functional>

#include "pysample/capture/batch.hpp"
#include "pysample/capture/target.hpp"

namespace pysample::capture {

// What the samplers of all processes share. Only the capture thread uses it.
struct TickContext {
  const Options options;
  std::function<void(const Notice&)> notify;
  Batch batch;

  TickNumber tick = 0;
  Clock::time_point tick_time;
  std::chrono::nanoseconds tick_weight{};  // The time since the tick before.
  int halvings = 0;                        // Of the rate, to stay within the budget.
  bool searches_for_tasks = false;         // Whether this tick may find new threads or children.
  std::array<Clock::time_point, 2> coming_ticks;  // The times of the next two.
  std::uint64_t process_count = 0;                // Of all that have been sampled so far.
  bool has_seen_mpi_library = false;              // Through the MPI layer, in any process.
  bool has_seen_memory_layer = false;
};

}  // namespace pysample::capture
