// The figures that the kernel keeps about a process, and that a recording follows over time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

// One row for each counter: its name, its id, its kind, its unit, and its key in `report --json`,
// or nullptr to leave it out. The id is part of the file format, so a new counter takes the next
// one, and a row is never removed. The order of the rows is that of the keys in the JSON.
// docs/file-format.md says what each counter means.
#define PYSAMPLE_COUNTERS(ROW)                                              \
  ROW(UserTime, 0, Total, Microseconds, "user_s")                           \
  ROW(SystemTime, 1, Total, Microseconds, "system_s")                       \
  ROW(RunQueueTime, 2, Total, Microseconds, "runqueue_s")                   \
  ROW(ThrottledTime, 3, Total, Microseconds, "throttled_s")                 \
  ROW(PeakResidentKiB, 13, Peak, Kibibytes, "peak_rss_bytes")               \
  ROW(BytesRead, 7, TotalWithChildren, Bytes, "read_bytes")                 \
  ROW(BytesWritten, 8, TotalWithChildren, Bytes, "written_bytes")           \
  ROW(DiskBytesRead, 9, TotalWithChildren, Bytes, "disk_read_bytes")        \
  ROW(DiskBytesWritten, 10, TotalWithChildren, Bytes, "disk_written_bytes") \
  ROW(ContextSwitches, 4, Total, Count, "context_switches")                 \
  ROW(MinorFaults, 5, Total, Count, "minor_faults")                         \
  ROW(MajorFaults, 6, Total, Count, "major_faults")                         \
  ROW(Threads, 11, Level, Count, nullptr)                                   \
  ROW(ResidentKiB, 12, Level, Kibibytes, nullptr)                           \
  ROW(CommonKiB, 15, Level, Kibibytes, nullptr)                             \
  ROW(FileKiB, 16, Level, Kibibytes, nullptr)                               \
  ROW(SharedMemoryKiB, 17, Level, Kibibytes, nullptr)                       \
  ROW(ShareOfFilesKiB, 18, Level, Kibibytes, nullptr)                       \
  ROW(ShareOfSharedMemoryKiB, 19, Level, Kibibytes, nullptr)                \
  ROW(RelativesShareKiB, 20, Level, Kibibytes, nullptr)                     \
  ROW(HasExited, 14, Level, Count, nullptr)

namespace pysample::profile {

#define PYSAMPLE_COUNTER_NAME(name, id, kind, unit, key) name = (id),
enum class Counter : std::uint8_t { PYSAMPLE_COUNTERS(PYSAMPLE_COUNTER_NAME) };
#undef PYSAMPLE_COUNTER_NAME

struct CounterInfo {
  enum class Kind : std::uint8_t {
    // The value grows from the start of the process, or of the recording if that is later.
    Total,
    // A total to which the kernel also adds a child's total, once the process has waited for it.
    TotalWithChildren,
    Level,  // The value at the moment of the reading.
    Peak,   // The highest level so far.
  };
  enum class Unit : std::uint8_t { Count, Microseconds, Bytes, Kibibytes };

  Counter id;
  Kind kind;
  Unit unit;
  const char* json_key;

  [[nodiscard]] constexpr bool is_total() const {
    return kind == Kind::Total || kind == Kind::TotalWithChildren;
  }
};

#define PYSAMPLE_COUNTER_INFO(name, id, kind, unit, key) \
  CounterInfo{Counter::name, CounterInfo::Kind::kind, CounterInfo::Unit::unit, key},
inline constexpr std::array kCounters{PYSAMPLE_COUNTERS(PYSAMPLE_COUNTER_INFO)};
#undef PYSAMPLE_COUNTER_INFO

inline constexpr std::size_t kCounterCount = kCounters.size();
// Every recording has the counters with ids below this. It may lack any later one.
inline constexpr std::size_t kFirstFormatCounterCount = 15;

static_assert(std::ranges::all_of(kCounters,
                                  [](const CounterInfo& counter) {
                                    return static_cast<std::size_t>(counter.id) < kCounterCount &&
                                           std::ranges::count(kCounters, counter.id,
                                                              &CounterInfo::id) == 1;
                                  }),
              "The ids of the counters must count up from 0, without a gap or a repeat.");

}  // namespace pysample::profile
