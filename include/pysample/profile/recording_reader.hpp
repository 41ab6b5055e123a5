#pragma once

#include <istream>
#include <memory>
#include <optional>
#include <span>

#include "pysample/profile/allocations.hpp"
#include "pysample/profile/gpu.hpp"
#include "pysample/profile/model.hpp"
#include "pysample/profile/mpi.hpp"
#include "pysample/profile/recording_error.hpp"
#include "pysample/profile/stack_table.hpp"
#include "pysample/profile/usage.hpp"

namespace pysample::profile {

struct Tick {
  Micros time{};                    // After the header's start.
  Micros weight{};                  // The real time that each of its samples stands for.
  std::span<const Sample> samples;  // One per live thread; valid until the next tick is read.
  // Whether the resources have changed. The new values are as of the previous tick.
  bool follows_readings = false;
  std::span<const GpuReading> gpu_readings;  // The readings since the previous tick.
  bool has_changes = true;  // Whether the samples may differ from those of the previous tick.
  // How many samples at the header's rate each of its samples counts for. This is above 1 where the
  // ticks were thinned.
  std::uint64_t count = 1;
  std::span<const Position> positions;  // Those that have changed with this tick.
};

// The offset at which the recording starts in a .prof file, past the pstats dict, if it has one.
std::optional<std::streamoff> find_recording(std::istream& input);

// Reads a recording tick by tick. The tables grow as it goes, and every id in a tick is in range.
class RecordingReader {
 public:
  // `input` stands at the recording's start. Throws RecordingError if the header is unreadable.
  explicit RecordingReader(std::istream& input);
  RecordingReader(const RecordingReader&) = delete;
  RecordingReader& operator=(const RecordingReader&) = delete;
  ~RecordingReader();

  // Returns nothing at the end of the input, or at the first damage. If the input grows by more
  // chunks, reading can go on.
  std::optional<Tick> next();
  // Whether the last call of `next` has returned nothing.
  [[nodiscard]] bool is_at_end() const;

  // Moves the whole recording in time, to where a header with a corrected clock has it.
  void take_clock_of(const Header& corrected);

  [[nodiscard]] const Header& header() const;
  [[nodiscard]] const Stacks& stacks() const;
  [[nodiscard]] const std::vector<Attributes>& attributes() const;  // By id.
  [[nodiscard]] const std::vector<Process>& processes() const;
  // A thread can be renamed at any time. Each thread here has the latest name read so far.
  [[nodiscard]] const std::vector<Thread>& threads() const;
  [[nodiscard]] const std::vector<Resources>& resources() const;  // By process.
  // The recording has the counters with ids below this. The others read as 0.
  [[nodiscard]] std::size_t counter_count() const;
  [[nodiscard]] const std::vector<ThreadTimes>& thread_times() const;
  [[nodiscard]] const std::vector<GpuDevice>& gpus() const;
  // Of all processes together. Empty if none of them had the MPI layer.
  [[nodiscard]] const std::optional<MpiCounts>& mpi_counts() const;
  // Only those that the last call of `next` has read.
  [[nodiscard]] const std::vector<AllocationReading>& allocation_readings() const;
  [[nodiscard]] const CompiledChildren& compiled_children() const;
  // One process may have several entries, whose times add up.
  [[nodiscard]] const std::vector<Competitor>& competitors() const;
  [[nodiscard]] std::uint64_t missed_ticks() const;
  // Empty if the recording is still growing or its profiler was killed.
  [[nodiscard]] const std::optional<Ending>& ending() const;
  // Why reading ended early, as a clause such as "a chunk is damaged"; otherwise empty.
  [[nodiscard]] const std::string& damage() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pysample::profile
