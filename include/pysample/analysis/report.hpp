// Everything that `report` says, before it is put into words or JSON.
#pragma once

#include "pysample/analysis/call_graph.hpp"
#include "pysample/analysis/ledger.hpp"
#include "pysample/analysis/rank_summary.hpp"
#include "pysample/analysis/waits.hpp"
#include "pysample/analysis/what_if.hpp"

namespace pysample::analysis {

// A figure from 0 to 1 that depends on how much of the unknown time is useful.
struct Ratio {
  double known = 0;  // If none of it is.
  double low = 0, high = 0;

  // Empty if the bounds are further apart than two runs of one job usually are.
  [[nodiscard]] std::optional<double> value() const {
    constexpr double kWidestExactRange = 0.05;
    return high - low <= kWidestExactRange ? std::optional(known) : std::nullopt;
  }
  [[nodiscard]] std::string text() const;  // 55%, or 55-98%
};

// The measures of the POP Centre of Excellence. A rank's time outside MPI is useful.
struct Efficiency {
  Ratio load_balance;   // The mean useful time over the largest.
  Ratio communication;  // The largest useful time over the length of the run.
  Ratio parallel;       // Their product.
  // The two factors of `communication`: what it would be if data moved in no time, and the rest.
  std::optional<double> serialisation, transfer;

  [[nodiscard]] bool is_exact() const {
    return load_balance.value() && communication.value() && parallel.value();
  }
};

// Some ranks wait in a call, because others are busy at a line.
struct WaitChain {
  Site wait, cause;
  std::vector<std::uint32_t> waiters, late_ranks;
  double seconds = 0;  // Summed over the waiters.
  bool is_inferred = false;
  bool is_passed_on = false;  // By ranks in between, which wait themselves.
};

// The ranks of one launch, in order; or one recording without a launcher.
struct Job {
  std::string name;         // The launcher's id, or the file's name.
  std::size_t index = 0;    // The job's place in `Report::jobs`.
  std::size_t starter = 0;  // That of the job that has started it, or else its own.
  std::vector<RankSummary> ranks;
  Ledger ledger;
  double gain_without_transfer = 0;  // The seconds that the replay gains if data moves in no time.
  std::vector<double> seconds_in_changes;  // Of all its threads, for each of the code changes.

  [[nodiscard]] bool has_launcher() const { return ranks.front().header.placement.has_value(); }
  // That of the first rank whose command has failed, or else of any rank that has one.
  [[nodiscard]] std::optional<profile::CommandExit> exit() const;
  [[nodiscard]] std::string failure() const;  // Such as "exited with status 1", or empty.
  [[nodiscard]] double real_seconds() const;
  [[nodiscard]] double interval() const;  // The mean of its ranks' intervals.
  [[nodiscard]] Split time() const;
  // The cores that its ranks may use, and have runnable threads for.
  [[nodiscard]] std::size_t cores() const;
  // False if it was recorded in a way that hides the MPI calls of running threads.
  [[nodiscard]] bool shows_mpi() const;
  // Whether a sample shows a call whose name begins like this.
  [[nodiscard]] bool calls(std::string_view prefix) const;
  [[nodiscard]] std::uint32_t world_size() const;
  // After start-up. Empty unless MPI has been seen, and all ranks are there.
  [[nodiscard]] std::optional<Efficiency> efficiency() const;
  // The sum over the ranks, without their peers. Empty if no rank has counts.
  [[nodiscard]] std::optional<profile::MpiCounts> mpi_counts() const;
  // Where the ranks were that had not ended at the last sample, and whom they waited for.
  [[nodiscard]] std::vector<const ProcessSnapshot*> last_places() const;
  [[nodiscard]] Waits waits() const;
  // Each GPU is listed once, however many ranks share it.
  [[nodiscard]] std::vector<GpuSummary> gpus() const;
  [[nodiscard]] double total(profile::Counter counter) const;
  // The peak of its ranks on the host where that is highest.
  [[nodiscard]] profile::ResidentMemory peak_of_host() const;
};

struct Finding {
  std::string kind;
  std::string message;  // What happens, with its evidence.
  std::string remedy;
  double seconds = 0;  // Summed over ranks.
  std::vector<std::uint32_t> ranks;
  Site site;
  std::vector<std::size_t> jobs;  // Indices into `Report::jobs`.
  bool is_inferred = false;  // It rests on waits whose peers are not known, or on unknown time.
  double saving = 0;         // The wall time that the replay gains without `code`, in seconds.
  // What the finding names: lines of code, or else all the time that goes to a resource.
  std::vector<Site> code;
  std::optional<Resource> resource;
  bool is_only_collection = false;  // It names the garbage collection at `code`, and not the rest.
  // Only advice has these. `source` quotes the site's line, and `rewrite` is one or two of code.
  std::string pattern, source, rewrite;
};

struct CallRow {
  std::size_t job = 0;
  Site site;
  // `seconds` is summed over the ranks that make the call. `least` and `most` are those of one
  // rank.
  double seconds = 0, least = 0, most = 0;
  std::vector<std::uint32_t> ranks;
  std::uint32_t least_rank = 0, most_rank = 0;
  MpiSiteCost mpi;  // Summed over the ranks, but for the longest call.

  [[nodiscard]] bool is_split_inferred() const { return mpi.inferred > seconds / 2; }
  // The size of the calls, weighted by their time. Empty if it is mostly not known.
  [[nodiscard]] std::optional<double> mean_bytes() const {
    if (mpi.seconds_with_size <= seconds / 2) return std::nullopt;
    return mpi.byte_seconds / mpi.seconds_with_size;
  }
};

struct MessageRow {
  std::uint32_t source = 0, destination = 0;
  profile::MpiCount sent;
};

struct LineRow {
  Site site;  // With the callee that takes most of the line's time.
  Weight weight;
};

struct TaskRow {
  std::string name;
  Pace pace;  // The count is 0 if it is not known.
  std::vector<Pace> by_rank;
  std::vector<std::optional<std::uint32_t>> ranks;
};

struct Report {
  std::vector<Job> jobs;
  OwnPackages own;
  profile::Micros start{};  // Of the first recording, since the Unix epoch.
  CallTree tree;            // Through the view. The report's options say in which shape.
  // The tree summed up by function, plus the unchanged numbers of plain pstats files.
  CallGraph graph;
  std::vector<Finding> findings;  // The largest saving first.
  std::string summary;            // Without findings: where the time goes, as a sentence.
  // The longest lines on the critical path, and then busy lines that are off it.
  std::vector<CriticalLine> critical_lines;
  std::optional<Prediction> what_if;
  std::vector<WhatIfChoice> what_if_choices;  // Only for a page, which cannot replay.
};

// How much a job has used of what Slurm gave it on its hosts.
struct SlurmUse {
  std::uint32_t cores = 0;
  double share_of_cores = 0;
  std::optional<double> share_of_memory, share_of_time;
  double memory_bytes = 0, seconds = 0;  // The limits of those two.
};
std::optional<SlurmUse> slurm_use(const Job& job);

// The findings lack their savings and their order. Each job's `index` must be its place in `jobs`.
std::vector<Finding> diagnose(const std::vector<Job>& jobs);
std::string describe_without_findings(const std::vector<Job>& jobs);
// What the job's recordings could not show, each with what to run to see it.
std::vector<std::string> blind_spots(const Job& job);
// A sentence on the rank's `unexplained_bytes`.
std::string describe_unexplained_memory(const RankSummary& rank);

// These are sorted, with the largest first.
std::vector<CallRow> call_rows(std::span<const Job> jobs, Activity activity);  // For Mpi or Gpu.
std::vector<std::pair<std::string, profile::MpiCount>> count_rows(const profile::MpiCounts& counts);
std::vector<WaitChain> wait_chains(const Ledger& ledger);
std::vector<MessageRow> message_rows(const Job& job);
// The site that each stack counts for. A worker process that runs only a library's code counts for
// the user's line above it.
std::vector<SiteId> line_sites(const profile::Stacks& stacks, Classifier& classifier);
// Each stack counts for that site, so a line has the time of the libraries that it calls.
std::vector<LineRow> line_rows(const CallTree& tree, const OwnPackages& own = {});
std::vector<TaskRow> task_rows(std::span<const Job> jobs);
// Each loop is as on the rank that has made the most steps.
std::vector<LoopSteps> loop_rows(const Job& job);
std::vector<const Function*> function_rows(const CallGraph& graph);

// Sums the ranks' costs by source line, merging sites that differ only in their caller or call.
// Each line has the callee that takes most of its time, if one does.
SiteCosts costs_by_line(std::span<const RankSummary* const> ranks);
std::vector<const RankSummary*> all_of(const Job& job);
std::vector<const RankSummary*> all_of(const std::vector<Job>& jobs);

// A copy in which stacks end at their MPI calls, as in pstats, and start-up is one frame. Branches
// of fewer seconds than `least` count for their callers. `copies` gets the new node of each node.
CallTree simplified(const CallTree& tree, const OwnPackages& own = {}, double least = 0,
                    std::vector<profile::StackId>* copies = nullptr);

// The functions that stacks end in, with the calling lines beneath them.
CallTree inverted(const CallTree& tree);

}  // namespace pysample::analysis
