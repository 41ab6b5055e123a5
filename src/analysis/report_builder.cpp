#include "pysample/analysis/report_builder.hpp"

#include <set>

#include "mpi/wait_analysis.hpp"
#include "pysample/analysis/stack_tally.hpp"

namespace pysample::analysis {
namespace {

// The timelines of all recordings together have at most this many cells, of two bytes each. That is
// enough for 1,024 ranks of 10 minutes at 100 Hz. A longer job's cells are further apart.
constexpr std::size_t kMaxTimelineCells = std::size_t{1} << 26;
constexpr std::size_t kLeastCellsOfRank = 1024;

// The recordings of one start of a launcher, or one recording without a launcher.
struct Launch {
  std::vector<std::size_t> members;  // Indices among the profiles.
  profile::Micros start{};           // After the origin.
  profile::Micros interval{};
};

// A job id can be used again, as after a requeue. A rank number that appears a second time under
// one id therefore begins a new launch.
std::vector<Launch> find_launches(const Profiles& profiles) {
  const std::vector<ProfileInfo>& all = profiles.list();
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < all.size() && all[index].is_recording(); ++index)
    order.push_back(index);
  std::ranges::stable_sort(order, {}, [&](std::size_t index) { return all[index].header.start; });
  std::vector<Launch> launches;
  std::map<std::string, std::pair<std::size_t, std::set<std::uint32_t>>> latest_by_job;
  for (const std::size_t index : order) {
    const profile::Header& header = all[index].header;
    std::size_t launch = launches.size();
    if (header.placement) {
      auto& [latest, ranks] = latest_by_job[header.placement->job];
      if (ranks.contains(header.placement->rank)) ranks.clear();
      if (ranks.empty()) latest = launch;
      ranks.insert(header.placement->rank);
      launch = latest;
    }
    if (launch == launches.size())
      launches.push_back({{}, header.start - profiles.origin(), header.interval});
    launches[launch].members.push_back(index);
  }
  for (Launch& launch : launches) std::ranges::sort(launch.members);
  return launches;
}

class ReportBuilder {
 public:
  ReportBuilder(Profiles& profiles, const ReportOptions& options)
      : profiles_(profiles), options_(options) {
    for (Launch& launch : launches_) {
      for (const std::size_t index : launch.members) launch_of_[index] = &launch;
    }
  }

  Report build() {
    form_jobs(scan_first());
    add_measured_others(profiles_, report_.tree, report_.graph);
    report_.graph.add(build_call_graph(simplified(report_.tree)));
    add_estimated_others(profiles_, report_.tree);
    if (options_.second_pass != nullptr) scan_again(*options_.second_pass);
    if (options_.with_findings) report_.findings = diagnose(report_.jobs);
    return std::move(report_);
  }

 private:
  // Makes the tree and the timelines, and gives a summary for each profile.
  std::vector<RankSummary> scan_first() {
    const std::vector<ProfileInfo>& all = profiles_.list();
    std::vector<RankSummary> summaries(all.size());
    std::vector<CallTree> trees(worker_count(profiles_));
    const std::size_t max_cells =
        std::max(kMaxTimelineCells / std::max<std::size_t>(all.size(), 1), kLeastCellsOfRank);
    scan_in_parallel(profiles_, [&](Scan& scan, std::size_t index, std::size_t worker) {
      summaries[index].path = all[index].path;
      scan.add(summarize_rank(scan, summaries[index]));
      scan.add(std::make_unique<StackTally>(scan, &trees[worker]));
      if (!options_.with_findings || !all[index].header.placement) return;
      const Launch& launch = *launch_of_[index];
      timelines_[index].step = std::max(launch.interval, profile::Micros(1));
      scan.add(follow_rank(scan, launch.start, max_cells, timelines_[index]));
    });
    report_.tree = merged(std::move(trees));
    return summaries;
  }

  void form_jobs(std::vector<RankSummary> summaries) {
    for (Launch& launch : launches_) {
      const ProfileInfo& first = profiles_.list()[launch.members.front()];
      Job job{first.header.placement ? first.header.placement->job : first.label,
              report_.jobs.size()};
      // The pointers in `summary_of_` stay valid because this room is reserved, and because moving
      // the vector does not move its elements.
      job.ranks.reserve(launch.members.size());
      std::vector<RankTimeline> timelines;
      for (const std::size_t index : launch.members) {
        if (summaries[index].ticks == 0) continue;
        summary_of_[index] = &job.ranks.emplace_back(std::move(summaries[index]));
        timelines.push_back(std::move(timelines_[index]));
      }
      if (options_.with_findings && job.time()[Activity::Mpi] > 0 && job.has_launcher())
        analyse_waits(std::move(timelines), job);
      if (!job.ranks.empty()) report_.jobs.push_back(std::move(job));
    }
  }

  void scan_again(SecondPass& pass) {
    pass.begin(report_);
    scan_in_parallel(
        profiles_,
        [&](Scan& scan, std::size_t index, std::size_t worker) {
          pass.prepare(scan, *summary_of_[index], worker);
        },
        [&](std::size_t index) { return summary_of_[index] != nullptr; });
  }

  Profiles& profiles_;
  const ReportOptions& options_;
  Report report_;
  std::vector<Launch> launches_ = find_launches(profiles_);
  std::vector<RankTimeline> timelines_ = std::vector<RankTimeline>(profiles_.list().size());
  // These two are indexed by profile, and null for a profile that is not a recording. `summary_of_`
  // is also null for a recording that has no sample in the view.
  std::vector<Launch*> launch_of_ = std::vector<Launch*>(profiles_.list().size());
  std::vector<RankSummary*> summary_of_ = std::vector<RankSummary*>(profiles_.list().size());
};

}  // namespace

Report build_report(Profiles& profiles, const ReportOptions& options) {
  return ReportBuilder(profiles, options).build();
}

}  // namespace pysample::analysis
