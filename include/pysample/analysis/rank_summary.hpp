// One recording, summed up for a report.
#pragma once

#include "pysample/analysis/activity.hpp"
#include "pysample/analysis/allocations.hpp"
#include "pysample/analysis/gpu.hpp"
#include "pysample/analysis/peak_memory.hpp"
#include "pysample/analysis/scan.hpp"
#include "pysample/analysis/snapshot.hpp"
#include "pysample/analysis/steps.hpp"

namespace pysample::analysis {

// What happened while a rank was at one site. The times are in seconds.
struct SiteCost {
  Split time;           // The time for which the rank's lead sample was here.
  double spin = 0;      // How long the idle workers of thread pools kept a CPU busy.
  double in_gaps = 0;   // The unknown time, and the waits for a CPU in such code.
  double gpu_idle = 0;  // How long the rank's GPUs did nothing.
  double bytes_read = 0, bytes_written = 0, bytes_grown = 0;

  SiteCost& operator+=(const SiteCost& other);
};
using SiteCosts = std::map<Site, SiteCost>;

// What is known of the MPI calls at one site, beyond their time. The times are in seconds.
struct MpiSiteCost {
  std::string method;          // mpi4py's.
  double wait = 0;             // The time in which the call lacked another rank or a core.
  double inferred = 0;         // The time in calls whose peers are not known.
  bool is_split_known = true;  // False without the recordings of some of its peers.
  double longest = 0;          // The longest time without a sign of a new call. 0 if not known.
  double seconds_with_size = 0, byte_seconds = 0;  // Their quotient is the mean size.
};

struct ThreadSummary {
  profile::Thread thread;
  profile::ThreadTimes times;
};

struct ProcessSummary {
  profile::Process process;
  profile::Usage usage;  // Without the children that have entries of their own.
  profile::Limits limits;
  Split time;
  std::uint64_t samples = 0;  // The number of ticks at which it was alive.
  double start = 0, end = 0;  // The first and last of those, in seconds after the origin.
  std::uint64_t most_threads = 0;
  std::string role;                    // Such as "worker". See `process_kind`.
  std::vector<ThreadSummary> threads;  // Only the threads with the most CPU time.
};

// What a rank was waiting for when its recording ended, and for how long.
struct FinalWait {
  enum class Kind : std::uint8_t { None, Sleep, Lock, Mpi };
  Kind wait = Kind::None;
  SiteId site = 0;
  double seconds = 0;
};

// A time for which a thread is on the critical path, in one stack of the report's tree.
struct PathStretch {
  double from = 0, to = 0;
  profile::StackId node = profile::kEmptyStack;
  profile::ThreadId thread = 0;
};

// A rank, or a program without a launcher, with its children.
struct RankSummary {
  profile::Header header;
  std::string path, label;
  bool complete = false;
  bool has_exited = false;
  std::optional<profile::CommandExit> exit;
  bool is_part = false;  // Whether the view keeps only a part of its time.
  profile::Micros profiler_cpu{};
  bool has_mpi_layer = false;
  bool uses_nvtx = false;         // Whether a sample has caught NVTX's code.
  std::size_t counter_count = 0;  // See profile::RecordingReader.
  std::uint64_t ticks = 0, samples = 0, missed = 0;
  std::uint64_t skipped = 0;  // The ticks that were left out to stay within the budget.
  double start = 0, end = 0;  // Seconds after the origin.

  Split time;
  std::vector<Site> sites;
  std::vector<SiteCost> costs;  // By site.
  std::map<SiteId, MpiSiteCost> mpi;
  SignsByLine signs;
  // Of the whole run. Null without the MPI layer, or if the view keeps only a part of the time.
  std::shared_ptr<const profile::MpiCounts> mpi_counts;
  std::vector<ProcessSummary> processes;
  std::vector<GpuSummary> gpus;
  // The seconds of all threads in each named task, including the tasks nested in it.
  std::map<std::string, double> tasks;
  std::map<std::string, Pace> task_paces;  // An older recording has none.
  std::vector<LoopSteps> loops;
  std::vector<PathStretch> critical_path;  // The latest first. Only a page's report has it.
  std::map<std::string, double> phases;    // Seconds, by the classifier's names.
  // The seconds for which each compiled child stood for the rank, and the CPU time of them all.
  std::map<std::string, double> compiled_children;
  double compiled_children_cpu = 0;
  std::vector<profile::Competitor> competitors;

  // The limits of the first process. The cores, though, are the set on which all the processes
  // together were runnable for longest.
  profile::Limits limits;
  double runnable = 0;       // The time of all its runnable threads, after start-up.
  double time_runnable = 0;  // How long at least one thread was runnable.
  std::uint32_t most_runnable = 0;
  double workers_in_gaps = 0;  // How long threads without Python frames ran unknown code.
  PeakMemory memory;
  // The growth of the resident memory without mapped files after start-up, if its lowest level
  // rises all the way.
  double leaked_bytes = 0;
  bool is_growing_at_end = false;  // The resident peak rose in the last moments of the run.
  double grown_bytes = 0;  // The rise of the peak after start-up, of which the sites have a part.
  std::optional<RankAllocations> allocations;  // Only with the memory layer.

  // Where its processes were at the last tick. Empty if it ran to its end.
  std::vector<ProcessSnapshot> last;
  FinalWait final_wait;

  [[nodiscard]] std::optional<std::uint32_t> rank() const {
    return header.placement ? std::optional(header.placement->rank) : std::nullopt;
  }
  // The mean time between the ticks that were due.
  [[nodiscard]] double interval() const {
    const double skipped_per_tick =
        skipped == 0 ? 0 : static_cast<double>(skipped) / static_cast<double>(ticks);
    return profile::in_seconds(header.interval) * (1 + skipped_per_tick);
  }
  [[nodiscard]] double total(profile::Counter counter) const;
  [[nodiscard]] double peak_bytes() const { return memory.at_peak().total(); }
  [[nodiscard]] double cpu_seconds() const;
  // A wrapper may run a short probe first, so this is the process that has lived longest.
  [[nodiscard]] const ProcessSummary& main_process() const {
    return *std::ranges::max_element(processes, {}, &ProcessSummary::samples);
  }
  [[nodiscard]] bool has_frames_of_running_threads() const {
    return header.native && !header.nonblocking;
  }
  // The most time that it can have spent in MPI calls which the samples do not show.
  [[nodiscard]] double unseen_mpi() const;
  // The part of the resident peak beyond what the Python lines held. Empty without allocations.
  [[nodiscard]] std::optional<double> unexplained_bytes() const;
  [[nodiscard]] double total(double SiteCost::*cost) const;
};

// For ranks of one host, as if all peaked at one moment. A page that several of them have counts
// once.
profile::ResidentMemory peak_together(const std::vector<const RankSummary*>& ranks);

// Fills in all of `summary` but its path, its allocations, and what needs the wait-for graph.
std::unique_ptr<Accumulator> summarize_rank(Scan& scan, RankSummary& summary);

}  // namespace pysample::analysis
