// All that the sampler knows of the meters, which read what a process uses.
#pragma once

#include <vector>

#include "pysample/capture/batch.hpp"
#include "pysample/os/schedule.hpp"

namespace pysample::capture {

// What the ticks have learnt of one process anyway, so that a meter need not read it again.
struct Sighting {
  struct Thread {
    ThreadKey key;
    pid_t tid;
    os::Schedule schedule;
    bool has_ended;
  };
  TickNumber tick = 0;
  Clock::time_point time;
  std::vector<Thread> threads;  // The live ones, and those that have ended since the last sighting.
  // These are null until they have been found. The process's Target owns the first.
  const MpiLayer* mpi_layer = nullptr;
  std::shared_ptr<const MemoryTable> memory_table;
  bool is_last = false;
  int halvings = 0;  // Of the rate, to stay within the budget.
};

// Meters one process. The capture thread makes these calls, so they read nothing and do not block.
class Meter {
 public:
  virtual ~Meter() = default;

  [[nodiscard]] virtual bool is_due(Clock::time_point now) const = 0;
  // Call this when the meter is due, and with the last sighting in any case.
  virtual void note(Sighting sighting) = 0;
};

// Where the readings of all meters come from. The capture thread makes these calls too.
class ReadingSource {
 public:
  virtual ~ReadingSource() = default;

  // Starts the readings for the sightings so far, and adds those that are ready to `batch`. After a
  // process's last reading, it is among the batch's ended processes. This does not block.
  virtual std::optional<Notice> collect(Batch& batch, TickNumber tick) = 0;
  // Once sampling is over: waits until all readings are ready.
  virtual void finish() = 0;
};

}  // namespace pysample::capture
