#pragma once

#include <memory>
#include <optional>

#include "pysample/capture/meter.hpp"
#include "pysample/meters/child_ledger.hpp"
#include "pysample/os/stat.hpp"

namespace pysample::meters {

struct Subject {
  std::shared_ptr<const capture::Target> target;
  os::Stat stat;  // As it was found. It may have gone by the time of its first reading.
  capture::RecordingId recording = 0;
  // The recording of its nearest sampled ancestor, to which the kernel will add its CPU time.
  std::optional<capture::RecordingId> ancestor;
  // It has computed for a while without samples, so its counters must not count from its start.
  bool is_late = false;
  std::string job;  // The ranks of one job share this name, and some of their work.
  bool is_rank = false;
};

// Reads what the sampled processes use: the kernel's counters, the tables of the MPI and memory
// layers, and GPUs. Some of those reads are slow, so a thread of its own makes them. That thread
// sleeps while the processes do, and otherwise wakes a few times a second for all of them together.
class Meters final : public capture::ReadingSource {
 public:
  Meters(const capture::Options& options, ChildLedger& children);
  Meters(const Meters&) = delete;
  Meters& operator=(const Meters&) = delete;
  ~Meters() override;

  // Any thread may call this. The result must not outlive this object.
  std::unique_ptr<capture::Meter> meter_for(Subject subject);

  std::optional<capture::Notice> collect(capture::Batch& batch, capture::TickNumber tick) override;
  void finish() override;

 private:
  class ProcessMeter;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pysample::meters
