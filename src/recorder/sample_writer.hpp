#pragma once

#include <deque>
#include <map>

#include "allocation_stacks.hpp"
#include "call_numbers.hpp"
#include "call_parity.hpp"
#include "mpi_attributes.hpp"
#include "operation_attributes.hpp"
#include "position_tracker.hpp"
#include "pysample/recorder/recorder.hpp"
#include "symbolizer.hpp"

namespace pysample::recorder {

using capture::Clock, capture::Notice, capture::RecordingId, capture::ThreadKey,
    capture::TickNumber, capture::Update;

// Writes batches into recordings, with late samples put back in order.
class SampleWriter {
 public:
  explicit SampleWriter(std::function<void(const Notice&)> on_notice)
      : on_notice_(std::move(on_notice)) {}

  void open(RecordingId id, const OpenWriter& open_writer, Clock::time_point start);
  void write(const Batch& batch);
  void note_children(RecordingId id, const profile::CompiledChildren& children,
                     Clock::time_point time);
  void finish(RecordingId id, const profile::Ending& ending);

 private:
  struct Recording {
    std::unique_ptr<profile::RecordingWriter> writer;
    Clock::time_point start;
    bool has_begun = false;
    bool has_tick = false;  // The first one stands only for the time since the start.
    bool is_closed = false;
    std::deque<std::pair<Clock::time_point, profile::CompiledChildren>>
        children;  // Not yet written.
  };
  struct KeyedThread {
    ThreadKey key;
    profile::ThreadId id;
  };
  struct Process {
    std::shared_ptr<const Target> target;
    std::shared_ptr<Recording> recording;
    profile::ProcessId id;
    std::optional<Symbolizer> symbolizer;  // Empty if the recording could not be opened.
    MpiAttributes mpi_attributes;
    OperationAttributes operation_attributes;
    // In order of their keys. A thread stays here after its end, since its last times come later.
    std::vector<KeyedThread> thread_ids;
    AllocationStacks allocation_stacks;
  };
  struct Thread {
    std::shared_ptr<Process> process;
    profile::Sample sample;
    bool is_paused = false;
    CallParity call_parity;  // As of the latest update, which may be ahead of `sample`.
    CallNumbers call_numbers;
    PositionTracker positions;
  };
  struct Change {
    TickNumber tick;
    ThreadKey thread;
    Update::Kind kind;
    profile::Sample sample;
  };

  struct NewPosition {
    TickNumber tick;
    std::shared_ptr<Recording> recording;
    profile::Position position;
  };

  struct Reading {
    Batch::Reading taken;
    std::shared_ptr<Process> process;
  };

  void write_readings_until(TickNumber tick);
  void add_processes_and_threads(const Batch& batch);
  profile::Sample sample_of(const Batch& batch, const Update& update);
  void add_progress(const Batch& batch, const Batch::Progress& progress);
  void apply(const Change& change);
  void write_settled_ticks(TickNumber before);
  // A recording whose sink has thrown is left as it is: readable up to there.
  template <typename Action>
  void guarded(Recording& recording, Action action);

  std::function<void(const Notice&)> on_notice_;
  Binaries binaries_;
  std::map<RecordingId, std::shared_ptr<Recording>> recordings_;
  std::map<const Target*, std::shared_ptr<Process>> processes_;
  std::unordered_map<ThreadKey, Thread> threads_;
  TickNumber last_written_ = 0;
  std::deque<Batch::Tick> ticks_;
  std::vector<Change> changes_;
  std::vector<NewPosition> positions_;
  std::deque<Reading> readings_;
  std::deque<Batch::GpuReading> gpu_readings_;
};

}  // namespace pysample::recorder
