#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "pysample/profile/allocations.hpp"
#include "pysample/profile/gpu.hpp"
#include "pysample/profile/model.hpp"
#include "pysample/profile/mpi.hpp"
#include "pysample/profile/stack_totals.hpp"
#include "pysample/profile/usage.hpp"

namespace pysample::profile {

// Appends a recording to a sink. A thread keeps its sample from tick to tick until set_sample or
// end_thread changes it, so an idle thread takes no space.
class RecordingWriter {
 public:
  // The sink is given whole chunks. The writer does not catch the sink's exceptions.
  using Sink = std::function<void(std::string_view)>;

  // Writes the signature and the header at once.
  RecordingWriter(const Header& header, Sink sink);
  RecordingWriter(const RecordingWriter&) = delete;
  RecordingWriter& operator=(const RecordingWriter&) = delete;
  ~RecordingWriter();

  // New frames and stacks are written before the first tick that follows them.
  StackTable& table();
  // The stack of these frames, which are outermost first. Once the table is full, a new stack keeps
  // only its innermost frames, beneath a note that says so.
  StackId intern_stack(std::span<const FrameId> frames);
  [[nodiscard]] std::shared_ptr<const StackTotals> totals() const;
  AttributesId intern(const Attributes& attributes);
  [[nodiscard]] bool knows(const Attributes& attributes) const;
  [[nodiscard]] std::size_t attribute_sets() const;
  ProcessId add_process(const Process& process);
  ThreadId add_thread(const Thread& thread);
  void rename_thread(ThreadId thread, const std::string& name);

  void set_sample(const Sample& sample);
  void set_position(const Position& position);
  // The thread is left out of the ticks until its next `set_sample`.
  void hide_thread(ThreadId thread);
  void end_thread(ThreadId thread);
  // Samples every live thread at `time` after the header's start. `skipped` ticks before this one
  // were left out on purpose, and its samples count for those too.
  void tick(Micros time, std::uint32_t skipped = 0);
  void add_missed_ticks(std::uint64_t count);

  // These readings count as taken at the last tick.
  void set_usage(ProcessId process, const Usage& usage);
  void set_limits(ProcessId process, const Limits& limits);
  void set_mpi_counts(ProcessId process, const MpiCounts& counts);
  void add_allocations(const AllocationReading& reading);
  void set_compiled_children(const CompiledChildren& children);
  void add_competitor(const Competitor& competitor);
  void add_gpu_reading(const GpuReading& reading);
  void set_times(ThreadId thread, const ThreadTimes& times);

  void flush();
  // The table is empty afterwards.
  void finish(const Ending& ending);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pysample::profile
