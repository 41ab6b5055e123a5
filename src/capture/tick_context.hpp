#pragma once

#include <functional>

#include "pysample/capture/batch.hpp"
#include "running_code.hpp"
#include "stack_copier.hpp"

namespace pysample::capture {

// What the samplers of all processes share.
struct TickContext {
  const Options options;
  std::function<void(const Notice&)> notify;
  StackCopier copier{options};
  Batch batch;

  TickNumber tick = 0;
  Clock::time_point tick_time;
  std::chrono::nanoseconds tick_weight{};  // The time since the tick before.
  // The shortest time that it has taken to check that a thread stands still.
  Clock::duration quickest_check = Clock::duration::max();
  ThreadKey next_thread_key = 0;
  bool has_seen_mpi_library = false;  // Through the MPI layer, in any process.
  bool has_seen_memory_layer = false;
};

// What the samplers of one process's threads share.
struct ProcessContext {
  Target& target;
  CodeClassifier classifier{target};
  bool may_stop = false;  // False with --nonblocking, or while another pysample has the host lock.
  int refusals_in_a_row = 0;
  bool has_departed = false;  // It has ended, or runs another program.
};

}  // namespace pysample::capture
