#include "pysample/analysis/report_builder.hpp"

#include <future>
#include <set>

#include "advice/advice.hpp"
#include "advice/sign_tally.hpp"
#include "ledger/booking.hpp"
#include "ledger/predictions.hpp"
#include "ledger/thread_follower.hpp"
#include "pysample/analysis/source_files.hpp"
#include "pysample/analysis/stack_mapper.hpp"
#include "pysample/analysis/stack_tally.hpp"
#include "steps/step_tracker.hpp"

namespace pysample::analysis {
namespace {

// The timelines of all recordings together have at most this many cells, of eight bytes each. That
// is enough for 128 ranks of 20 minutes at 100 Hz. A longer job's cells are further apart.
constexpr std::size_t kMaxTimelineCells = std::size_t{1} << 24;
constexpr std::size_t kLeastCellsOfRank = 1024;

// The recordings of one start of a launcher, or one recording without a launcher.
struct Launch {
  std::vector<std::size_t> members;  // Indices among the profiles.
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
    if (launch == launches.size()) launches.push_back({{}, header.interval});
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
    report_.start = profiles_.origin();
    find_own_packages();
    form_runs(scan_first());
    for (JobRun& run : runs_) {
      keep_books(run, options_.second_pass != nullptr);
      add_seconds_in_changes(run, options_.changes.size());
    }
    if (options_.with_findings) draw_conclusions();
    if (options_.second_pass != nullptr) prepare_for_page();
    runs_.clear();
    report_.tree = merged(std::move(trees_));
    add_measured_others(profiles_, report_.tree, report_.graph);
    if (options_.second_pass == nullptr && !options_.with_whole_stacks)
      report_.graph.add(build_call_graph(simplified(report_.tree, report_.own)));
    add_estimated_others(profiles_, report_.tree);
    keep_chosen_ranks();
    if (options_.second_pass != nullptr) scan_again(*options_.second_pass);
    return std::move(report_);
  }

 private:
  void find_own_packages() {
    if (!launches_.empty()) {
      const std::vector<std::size_t>& members = launches_.front().members;
      std::string package;
      profiles_.read_recording(members.front(), [&](profile::RecordingReader& reader) {
        package = find_application(reader);
      });
      // A master can spend all its time in a package, while its workers run the user's functions.
      if (!package.empty() && members.size() > 1) {
        profiles_.read_recording(members.back(), [&](profile::RecordingReader& reader) {
          if (find_application(reader) != package) package.clear();
        });
      }
      if (!package.empty()) profiles_.add_own_package(package);
    }
    report_.own = profiles_.view().own;
  }

  // Makes the trees and the timelines, and gives a summary for each profile.
  std::vector<RankSummary> scan_first() {
    const std::vector<ProfileInfo>& all = profiles_.list();
    std::vector<RankSummary> summaries(all.size());
    scan_in_parallel(profiles_, [&](Scan& scan, std::size_t index, std::size_t worker) {
      summaries[index].path = all[index].path;
      scan.add(summarize_rank(scan, summaries[index]));
      scan.add(track_steps(scan, summaries[index]));
      if (options_.with_findings)
        scan.add(std::make_unique<SignTally>(scan, summaries[index].signs));
      if (all[index].header.samples_allocations) {
        scan.add(tally_allocations(
            scan, [&summaries, index](const StackAllocations&, RankAllocations lines) {
              summaries[index].allocations = std::move(lines);
            }));
      }
      const HotspotTally* hotspots = nullptr;
      if (profiles_.view().keeps(all[index].header.placement)) {
        if (options_.with_whole_stacks) {
          scan.add(std::make_unique<StackTally>(scan, &trees_[worker]));
        } else {
          hotspots = &scan.add(std::make_unique<HotspotTally>(scan, trees_[worker],
                                                              options_.second_pass != nullptr));
        }
      }
      RankTimeline& timeline = timelines_[index];
      timeline.tree = &trees_[worker];
      timeline.step = std::max(launch_of_[index]->interval, profile::Micros(1));
      scan.add(follow_threads(scan, hotspots, options_.changes, max_cells_, timeline));
    });
    return summaries;
  }

  void form_runs(std::vector<RankSummary> summaries) {
    // The runs point at the jobs, which must therefore stay in their places.
    report_.jobs.reserve(launches_.size());
    std::vector<std::vector<RunRecording>> runs;
    for (Launch& launch : launches_) {
      const ProfileInfo& first = profiles_.list()[launch.members.front()];
      std::erase_if(launch.members, [&](std::size_t index) { return summaries[index].ticks == 0; });
      if (launch.members.empty()) continue;
      report_.jobs.push_back({first.header.placement ? first.header.placement->job : first.label,
                              report_.jobs.size()});
      Job& job = report_.jobs.back();
      std::vector<RunRecording> recordings;
      for (const std::size_t index : launch.members) {
        recordings.push_back(
            {std::move(timelines_[index]), &job, static_cast<std::uint32_t>(job.ranks.size())});
        job.ranks.push_back(std::move(summaries[index]));
      }
      const auto parent = std::ranges::find_if(
          runs, [&](const auto& run) { return may_have_started(run.front(), job); });
      job.starter = parent != runs.end() ? parent->front().job->index : job.index;
      std::ranges::move(recordings,
                        std::back_inserter(parent != runs.end() ? *parent : runs.emplace_back()));
    }
    for (std::vector<RunRecording>& recordings : runs)
      runs_.emplace_back(std::move(recordings), max_cells_);
  }

  void draw_conclusions() {
    std::future<std::vector<CriticalLine>> lines;
    if (options_.with_critical_lines && !runs_.empty())
      lines = std::async([this] { return critical_lines(runs_); });
    report_.findings = diagnose(report_.jobs);
    add_advice(runs_, report_.findings);
    add_savings(runs_, report_.findings);
    SourceFiles sources(report_.start);
    for (Finding& finding : report_.findings) {
      if (!finding.pattern.empty())
        finding.source = sources.line(finding.site.file, finding.site.line);
    }
    // A job that is stuck would never end.
    std::ranges::stable_sort(report_.findings, std::greater(), [](const Finding& finding) {
      return std::pair(finding.kind == "stuck", finding.saving);
    });
    if (report_.findings.empty()) report_.summary = describe_without_findings(report_.jobs);
    if (lines.valid()) report_.critical_lines = lines.get();
    if (!options_.changes.empty()) report_.what_if = predict(runs_, options_.changes);
  }

  void prepare_for_page() {
    // The choices come from the tree's stacks, so it must have all of them.
    const View& view = profiles_.view();
    if (!runs_.empty() && !view.chooses_stacks() && view.ranks.empty())
      report_.what_if_choices = what_if_choices(runs_, report_.own);
    // The first tree keeps its nodes when the others are merged into it.
    for (CallTree& tree : std::span(trees_).subspan(1)) {
      StackMapper mapper(tree.stacks(), trees_.front().table(),
                         [](const profile::Frame& frame) { return frame; });
      for (const JobRun& run : runs_) {
        for (const RunRecording& recording : run.recordings) {
          if (recording.timeline.tree != &tree) continue;
          for (PathStretch& stretch : recording.summary().critical_path) {
            if (stretch.node != profile::kEmptyStack)
              stretch.node = mapper.copy(stretch.node, profile::kEmptyStack);
          }
        }
      }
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
  const std::size_t max_cells_ = std::max(
      kMaxTimelineCells / std::max<std::size_t>(profiles_.list().size(), 1), kLeastCellsOfRank);
  std::vector<CallTree> trees_ = std::vector<CallTree>(worker_count(profiles_));
  std::vector<RankTimeline> timelines_ = std::vector<RankTimeline>(profiles_.list().size());
  std::vector<JobRun> runs_;
  // By profile. Null for one that is not a recording.
  std::vector<Launch*> launch_of_ = std::vector<Launch*>(profiles_.list().size());
};

}  // namespace

Report build_report(Profiles& profiles, const ReportOptions& options) {
  return ReportBuilder(profiles, options).build();
}

}  // namespace pysample::analysis
