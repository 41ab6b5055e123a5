// One recording, summed up for a report.
#pragma once

#include "pysample/analysis/activity.hpp"
#include "pysample/analysis/census.hpp"
#include "pysample/analysis/gpu.hpp"
#include "pysample/analysis/selection.hpp"
#include "pysample/analysis/snapshot.hpp"

namespace pysample::analysis {

struct SiteCost {
  Split time;               // Of the rank's lead thread.
  double io_waits = 0;      // The part of its I/O in which it was blocked.
  double gil_waits = 0;     // Of the threads that wait for the GIL here.
  double gil_held = 0;      // The others' waits, while the holder is here.
  double spin = 0;          // Of idle workers, while the lead is here.
  double crowding = 0;      // Of runnable threads beyond the first, while the lead is here.
  double gpu_idle = 0;      // Time here in which its GPUs did nothing.
  double blame = 0;         // Other ranks' time in MPI, while this one is here.
  double proven_blame = 0;  // The part in which it also had more to do than they had.
  double bytes_read = 0, bytes_written = 0, bytes_grown = 0;

  SiteCost& operator+=(const SiteCost& other);
};
using SiteCosts = std::map<Site, SiteCost>;

struct ThreadDigest {
  profile::Thread thread;
  profile::ThreadTimes times;
};

struct ProcessDigest {
  profile::Process process;
  profile::Usage usage;  // Without the children that have entries of their own.
  profile::Limits limits;
  Split time;
  std::uint64_t samples = 0;  // Ticks.
  std::uint64_t most_threads = 0;
  std::vector<ThreadDigest> threads;  // The busiest.
};

struct Stillness {
  enum class Wait : std::uint8_t { None, Sleep, Lock, Mpi };
  Wait wait = Wait::None;
  SiteId site = 0;
  double seconds = 0;
};

// A rank, or a program without a launcher, with its children.
struct Digest {
  profile::Header header;
  std::string path, label;
  bool complete = false;
  bool has_exited = false;
  profile::Micros profiler_cpu{};
  std::uint64_t ticks = 0, samples = 0, missed = 0;
  double start = 0, end = 0;  // Seconds after the origin.

  Split time;
  std::vector<Site> sites;
  std::vector<SiteCost> costs;  // By site.
  std::vector<ProcessDigest> processes;
  std::vector<GpuSummary> gpus;
  std::map<std::string, double> tasks;  // Seconds of all threads, with the tasks within.

  profile::Limits limits;    // Those under which it ran longest; the cores are all its processes'.
  double runnable = 0;       // Thread-seconds after start-up,
  double time_runnable = 0;  // and the time in which there was any.
  std::uint32_t most_runnable = 0;
  double peak_bytes = 0;
  std::vector<float> resident;  // Bytes, at even steps from start to end.

  // Where it was at its last tick, and for how long it had been there.
  std::vector<ProcessSnapshot> last;
  Stillness still;

  [[nodiscard]] std::optional<std::uint32_t> rank() const {
    return header.placement ? std::optional(header.placement->rank) : std::nullopt;
  }
  [[nodiscard]] double interval() const { return profile::in_seconds(header.interval); }
  [[nodiscard]] double total(profile::Counter counter) const;
  [[nodiscard]] double total(double SiteCost::*cost) const;
};

// Knows which thread of a recording is the main one of its process, and of the whole recording.
class MainThreads {
 public:
  explicit MainThreads(const profile::RecordingReader& reader) : reader_(reader) {}
  [[nodiscard]] bool leads_process(profile::ThreadId id) const {
    const profile::Thread& thread = reader_.threads()[id];
    return thread.tid == reader_.processes()[thread.process].pid;
  }
  [[nodiscard]] bool leads_recording(profile::ThreadId id) const {
    return reader_.threads()[id].tid == reader_.processes().front().pid;
  }
  [[nodiscard]] Lead lead_of(const profile::Tick& tick, Classifier& classifier) const {
    Lead lead;
    for (const profile::Sample& sample : tick.samples) {
      lead.offer(sample, classifier.activity(sample), classifier.traits(sample.stack),
                 leads_recording(sample.thread));
    }
    return lead;
  }

 private:
  const profile::RecordingReader& reader_;
};

// Reads to the end. The samples also go into `tree`, and into `census` if there is one, whose time
// begins at `job_start` after the origin.
Digest digest(profile::RecordingReader& reader, const Context& context, const View& view,
              CallTree& tree, Census* census, profile::Micros job_start);

// Reads the same recording again, now that `census` has all the ranks of its job.
void add_blame(profile::RecordingReader& reader, const Context& context, const View& view,
               const Census& census, profile::Micros job_start, Digest& digest);

}  // namespace pysample::analysis
