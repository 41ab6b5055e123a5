#include "pysample/analysis/report_builder.hpp"

#include <set>

#include "trees/hotspot_shaper.hpp"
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
    find_own_packages();
    form_jobs(scan_first());
    add_measured_others(profiles_, report_.tree, report_.graph);
    if (options_.second_pass == nullptr && !options_.with_whole_stacks)
      report_.graph.add(build_call_graph(simplified(report_.tree, report_.own)));
    add_estimated_others(profiles_, report_.tree);
    if (options_.with_findings) {
      report_.findings = diagnose(report_.jobs);
      if (report_.findings.empty()) report_.summary = describe_without_findings(report_.jobs);
    }
    keep_chosen_ranks();
    if (options_.second_pass != nullptr) scan_again(*options_.second_pass);
    return std::move(report_);
  }

 private:
  void find_own_packages() {
    if (!launches_.empty()) {
      profiles_.read_recording(
          launches_.front().members.front(), [&](profile::RecordingReader& reader) {
            if (const std::string package = find_application(reader); !package.empty())
              profiles_.add_own_package(package);
          });
    }
    report_.own = profiles_.view().own;
  }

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
      if (all[index].header.samples_allocations) {
        scan.add(tally_allocations(
            scan, [&summaries, index](const StackAllocations&, RankAllocations lines) {
              summaries[index].allocations = std::move(lines);
            }));
      }
      if (profiles_.view().keeps(all[index].header.placement)) {
        scan.add(options_.with_whole_stacks
                     ? std::make_unique<StackTally>(scan, &trees[worker])
                     : tally_hotspots(scan, trees[worker], options_.second_pass != nullptr));
      }
      if (!all[index].header.placement) return;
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
      std::vector<RankTimeline> timelines;
      for (const std::size_t index : launch.members) {
        if (summaries[index].ticks == 0) continue;
        job.ranks.push_back(std::move(summaries[index]));
        timelines.push_back(std::move(timelines_[index]));
      }
      if (std::ranges::any_of(timelines,
                              [](const auto& timeline) { return !timeline.calls.empty(); }))
        analyse_waits(std::move(timelines), job);
      if (!job.ranks.empty()) report_.jobs.push_back(std::move(job));
    }
  }

  // A job that has none of those ranks keeps its place, since findings and rows refer to jobs by
  // that.
  void keep_chosen_ranks() {
    const auto is_left_out = [&](const RankSummary& rank) {
      return !profiles_.view().keeps(rank.header.placement);
    };
    for (Job& job : report_.jobs) {
      if (!std::ranges::all_of(job.ranks, is_left_out)) std::erase_if(job.ranks, is_left_out);
    }
  }

  void scan_again(SecondPass& pass) {
    std::map<std::filesystem::path, const RankSummary*> by_path;
    for (const Job& job : report_.jobs) {
      for (const RankSummary& rank : job.ranks) by_path[rank.path] = &rank;
    }
    pass.begin(report_);
    scan_in_parallel(
        profiles_,
        [&](Scan& scan, std::size_t index, std::size_t worker) {
          pass.prepare(scan, *by_path.at(profiles_.list()[index].path), worker);
        },
        [&](std::size_t index) { return by_path.contains(profiles_.list()[index].path); });
  }

  Profiles& profiles_;
  const ReportOptions& options_;
  Report report_;
  std::vector<Launch> launches_ = find_launches(profiles_);
  std::vector<RankTimeline> timelines_ = std::vector<RankTimeline>(profiles_.list().size());
  // By profile. Null for one that is not a recording.
  std::vector<Launch*> launch_of_ = std::vector<Launch*>(profiles_.list().size());
};

}  // namespace

Report build_report(Profiles& profiles, const ReportOptions& options) {
  return ReportBuilder(profiles, options).build();
}

}  // namespace pysample::analysis
