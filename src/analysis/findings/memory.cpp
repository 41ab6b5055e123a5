// Memory against its limit, leaks, and large temporaries.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

using profile::MemoryLimit;

constexpr double kMebibyte = 1 << 20;

// Less growth of the resident memory is no finding, and neither is a smaller temporary.
constexpr double kLeastGrowthBytes = 200 * kMebibyte;
// A line's own counts are far less noisy. It leaks if it has this much, and this share of the peak.
constexpr double kLeastLeakBytes = 50 * kMebibyte;
constexpr double kLeastLeakShare = 0.1;
// A temporary is a finding from this share of the peak on.
constexpr double kLeastTemporaryShare = 0.4;
// The pages that forked workers have copied are one from this share on.
constexpr double kLeastCopiedShare = 0.25;
// A line makes temporaries if it allocates this many times its peak, or mostly holds this many
// times less.
constexpr double kTurnoverOfTemporary = 3;
// Beyond this share of the limit, a slightly larger input would have the job killed.
constexpr double kNearlyFullShare = 0.85;
// A request is too large if the peak is below this share of it and this much is left unused.
constexpr double kWastefulShare = 0.25;
constexpr double kLeastUnusedBytes = 2048 * kMebibyte;
// The request that is suggested instead leaves this much room above the peak.
constexpr double kSuggestedFactor = 1.5;
constexpr double kSuggestedExtraMebibytes = 100;
// Growth is judged only in a run this many times as long as the least that a finding needs.
constexpr double kGrowthRunFactor = 4;

constexpr const char* kEstimateNote =
    " That is estimated from how the resident memory grew while the line ran, since the library "
    "that it calls has an allocator of its own.";
constexpr const char* kRemedyForLimit =
    "Ask for more memory, or keep less at once, before the job is killed.";
constexpr const char* kRemedyForLeak =
    "Look for a list or a cache that only grows, or write results out as they come.";

double peak_of(const Ranks& ranks) { return peak_together(ranks).total(); }
double limit_of(const Ranks& ranks) {
  return static_cast<double>(ranks.front()->limits.memory_bytes);
}
double share_of_limit(const Ranks& ranks) { return peak_of(ranks) / limit_of(ranks); }
// The kernel drops the pages of mapped files before it kills a job.
double needed_share_of_limit(const Ranks& ranks) {
  double needed = peak_of(ranks) - peak_together(ranks).file_bytes;
  for (const RankSummary* rank : ranks) needed = std::max(needed, rank->memory.without_files());
  return needed / limit_of(ranks);
}

bool is_long_enough_for_growth(const RankSummary& rank) {
  return has_enough_samples(rank.time.after_startup() / kGrowthRunFactor, rank);
}

// Of the groups of ranks that share a limit, the one that comes closest to it.
Ranks fullest_group(const Job& job) {
  std::map<std::pair<std::string, std::string>, Ranks> scopes;
  for (const RankSummary& rank : job.ranks) {
    if (rank.limits.memory_bytes != 0)
      scopes[{rank.header.host, rank.limits.memory_scope}].push_back(&rank);
  }
  const auto fullest = std::ranges::max_element(
      scopes, {}, [](const auto& scope) { return needed_share_of_limit(scope.second); });
  return fullest == scopes.end() ? Ranks() : fullest->second;
}

std::string describe_use(const Ranks& ranks) {
  const MemoryLimit limit = ranks.front()->limits.memory_limit;
  return fmt::format("{} at {}: {} of the {} that {}.", subject(ranks, "peaks", "together peak"),
                     bytes_text(peak_of(ranks)), percent_text(share_of_limit(ranks), 1),
                     bytes_text(limit_of(ranks)),
                     limit == MemoryLimit::Slurm  ? "the Slurm job asked for"
                     : limit == MemoryLimit::Host ? "the host has"
                                                  : "the cgroup allows");
}

Finding memory_finding(const Ranks& ranks, const Site& site, std::string message,
                       std::string remedy) {
  const SiteCosts costs = costs_by_line(ranks);
  const auto cost = site.file.empty() ? costs.end() : costs.find(site);
  Finding finding = make_finding("memory", ranks, 0, cost != costs.end() ? cost->first : site);
  if (cost != costs.end()) finding.seconds = cost->second.time.own();
  finding.message = std::move(message);
  finding.remedy = std::move(remedy);
  return finding;
}

// The resident memory shows which lines ran while it grew, and not which line holds it.
Site add_line_of_growth(const Ranks& ranks, std::string& message) {
  const SiteCosts costs = costs_by_line(ranks);
  Site site = heaviest(costs, &SiteCost::bytes_grown);
  const double charged = site.file.empty() ? 0 : costs.at(site).bytes_grown;
  if (charged <= sum(ranks, [](const RankSummary& rank) { return rank.grown_bytes; }) / 2)
    return {};
  message += fmt::format(" The memory grew by {} while {} ran.", bytes_text(charged), site.name());
  return site;
}

Finding finding_from_resident(const Ranks& ranks, std::string message, std::string remedy) {
  const Site site = add_line_of_growth(ranks, message);
  if (!ranks.front()->header.samples_allocations)
    remedy += " `record --memory` shows which line holds the memory.";
  return memory_finding(ranks, site, std::move(message), std::move(remedy));
}

bool copies_much(const RankSummary& rank) {
  return rank.memory.copied_bytes() >
         std::max(kLeastGrowthBytes, kLeastCopiedShare * rank.peak_bytes());
}

Finding finding_from_copies(const Ranks& ranks, const std::string& use) {
  const double copied =
      sum(ranks, [](const RankSummary& rank) { return rank.memory.copied_bytes(); });
  std::string message = fmt::format(
      "{} Of that, {} are copies of what forked workers shared with their parent at first. The "
      "workers grow as they write to those pages, and Python writes to each object that it reads.",
      use, bytes_text(copied));
  const Site site = add_line_of_growth(ranks, message);
  return memory_finding(
      ranks, site, std::move(message),
      "Keep the data that the workers read in NumPy or Arrow arrays, not in lists or dicts of "
      "objects, and call gc.freeze() before they start.");
}

// How a line uses memory, in the order in which the ways are looked for.
enum class Use : std::uint8_t { Leak, GrowthAtEnd, Temporary, Holding };

// The bytes that the line uses in this way. They are 0 if it does not, or if they are too few.
double bytes_used(const LineAllocations& line, const RankSummary& rank, double rank_peak, Use use) {
  const auto peak = static_cast<double>(line.sum.peak_bytes);
  const auto live = static_cast<double>(line.sum.live_bytes);
  const double least_leak = std::max(kLeastLeakBytes, kLeastLeakShare * rank_peak);
  switch (use) {
    case Use::Leak:
      return is_long_enough_for_growth(rank) && line.leaked_bytes > least_leak ? line.leaked_bytes
                                                                               : 0;
    case Use::GrowthAtEnd: {
      // One large block is allocated at once, but the process grows for as long as it is filled.
      const bool is_cut_short = !rank.complete && (line.may_still_grow || rank.is_growing_at_end);
      return is_cut_short && line.late_growth_bytes > least_leak ? line.late_growth_bytes : 0;
    }
    case Use::Temporary: {
      const bool turns_over =
          static_cast<double>(line.sum.allocated_bytes) > kTurnoverOfTemporary * peak ||
          kTurnoverOfTemporary * line.mean_bytes < peak;
      // Pages that are never written take no memory, so the line must fit the resident peak.
      const bool is_large =
          peak - live > std::max(kLeastGrowthBytes, kLeastTemporaryShare * rank_peak) &&
          rank.peak_bytes() > peak / 2;
      return turns_over && is_large ? peak - live : 0;
    }
    case Use::Holding:
      break;
  }
  return peak;
}

struct Culprit {
  Use use = Use::Holding;
  Ranks ranks;                  // All that use the line in that way.
  const RankSummary* rank;      // The one that does so most.
  const LineAllocations* line;  // Of that rank.
};

std::optional<Culprit> find_culprit(const Ranks& ranks, Use use) {
  std::map<Site, Ranks> users;
  std::optional<Culprit> culprit;
  double most = 0;
  for (const RankSummary* rank : ranks) {
    if (!rank->allocations) continue;
    const auto peak = static_cast<double>(rank->allocations->peak_bytes);
    for (const LineAllocations& line : rank->allocations->lines) {
      const double bytes = bytes_used(line, *rank, peak, use);
      if (bytes <= 0) continue;
      users[line.site].push_back(rank);
      if (bytes > most) std::tie(most, culprit) = std::pair(bytes, Culprit{use, {}, rank, &line});
    }
  }
  if (culprit) culprit->ranks = users[culprit->line->site];
  return culprit;
}

std::string describe_line(const Culprit& culprit) {
  const LineAllocations& line = *culprit.line;
  const auto text = [](std::uint64_t bytes) { return bytes_text(static_cast<double>(bytes)); };
  const std::string peak = text(line.sum.peak_bytes), live = text(line.sum.live_bytes);
  const std::string name = line.site.file.empty() ? "Code outside Python" : line.site.name();
  switch (culprit.use) {
    case Use::Leak:
      return fmt::format("{} leaks: what it holds grows all through the run, to {}", name,
                         text(std::max(line.sum.peak_bytes, line.sum.live_bytes)));
    case Use::GrowthAtEnd:
      return fmt::format("{} was still growing when the run was cut short, and held {}", name,
                         live);
    case Use::Temporary:
      return fmt::format(
          "{} makes a large temporary: it holds {} at the peak and {} at the end, "
          "and allocates {} in all",
          name, peak, live, text(line.sum.allocated_bytes));
    case Use::Holding:
      break;
  }
  return fmt::format("{} holds the most at the peak, {}{}", name, peak,
                     line.is_import ? ", for the modules that it imports" : "");
}

Finding finding_from_allocations(const Culprit& culprit, const std::string& use,
                                 bool is_nearly_full) {
  std::string where;
  if (const auto number = culprit.rank->rank()) {
    where = fmt::format(" on rank {}", *number);
    const Ranks others =
        select(culprit.ranks, [&](const RankSummary& rank) { return &rank != culprit.rank; });
    if (!others.empty() && culprit.use != Use::Holding)
      where += fmt::format("; so does the line on {}", listed("rank", rank_numbers(others)));
  }
  const char* remedy = culprit.use == Use::Holding ? kRemedyForLimit
                       : culprit.use == Use::Temporary
                           ? "Work on the data in pieces or in place, as with NumPy's out= and +=."
                       : culprit.use == Use::GrowthAtEnd && is_nearly_full ? kRemedyForLimit
                                                                           : kRemedyForLeak;
  return memory_finding(culprit.ranks, culprit.line->site,
                        fmt::format("{}{}.{} {} {}", describe_line(culprit), where,
                                    culprit.line->is_estimated ? kEstimateNote : "",
                                    describe_unexplained_memory(*culprit.rank), use),
                        remedy);
}

// An array that was allocated at once becomes resident as it is written, which is no leak.
bool only_fills_its_blocks(const RankSummary& rank) {
  return rank.allocations && !rank.allocations->grows &&
         rank.unexplained_bytes().value_or(0) < rank.leaked_bytes / 2;
}

bool has_asked_for_too_much(const Job& job, const Ranks& ranks) {
  const RankSummary& first = *ranks.front();
  return first.limits.memory_limit == MemoryLimit::Slurm &&
         share_of_limit(ranks) < kWastefulShare &&
         limit_of(ranks) - peak_of(ranks) > kLeastUnusedBytes && first.complete &&
         first.has_exited && has_enough_samples(first.time.total(), first) &&
         first.header.placement.value_or(profile::Placement{}).size.value_or(1) <= job.ranks.size();
}

}  // namespace

std::string describe_unexplained_memory(const RankSummary& rank) {
  const double unexplained = rank.unexplained_bytes().value_or(0);
  const std::string whose = rank.rank() ? fmt::format("rank {}'s", *rank.rank()) : "the";
  if (unexplained > 0) {
    return fmt::format("No line explains {} ({}) of {} resident peak.", bytes_text(unexplained),
                       percent_text(unexplained, rank.peak_bytes()), whose);
  }
  return fmt::format(
      "The lines hold more than {} resident peak: {}pages that are never written take no memory.",
      whose, rank.complete ? "" : "the last growth may have come after that was read, and ");
}

Findings find_memory(const Job& job) {
  const Ranks fullest = fullest_group(job);
  if (fullest.empty()) return {};
  const std::string use = describe_use(fullest);
  const bool is_nearly_full = needed_share_of_limit(fullest) > kNearlyFullShare;
  for (const Use way : {Use::Leak, Use::GrowthAtEnd, Use::Temporary}) {
    if (const auto culprit = find_culprit(all_of(job), way))
      return {finding_from_allocations(*culprit, use, is_nearly_full)};
  }
  if (const Ranks copying = select(job, copies_much); !copying.empty())
    return {finding_from_copies(copying, use)};
  if (is_nearly_full) {
    const auto culprit = find_culprit(fullest, Use::Holding);
    return {culprit ? finding_from_allocations(*culprit, use, true)
                    : finding_from_resident(fullest, use, kRemedyForLimit)};
  }
  const Ranks growing = select(job, [](const RankSummary& rank) {
    return rank.leaked_bytes > kLeastGrowthBytes && is_long_enough_for_growth(rank) &&
           !only_fills_its_blocks(rank);
  });
  if (!growing.empty()) {
    const RankSummary& most = *std::ranges::max(growing, {}, &RankSummary::leaked_bytes);
    const std::string message = fmt::format(
        "{} The lowest level between temporaries rises all through the run, by about {}{}.{}", use,
        bytes_text(most.leaked_bytes),
        growing.size() < job.ranks.size() ? " on " + listed("rank", rank_numbers(growing)) : "",
        most.allocations ? " " + describe_unexplained_memory(most) : "");
    return {finding_from_resident(growing, message, kRemedyForLeak)};
  }
  if (!has_asked_for_too_much(job, fullest)) return {};
  return {memory_finding(
      fullest, {}, use,
      fmt::format("Ask for less, as with --mem={:.0f}M, and the job will start sooner.",
                  kSuggestedFactor * peak_of(fullest) / kMebibyte + kSuggestedExtraMebibytes))};
}

}  // namespace pysample::analysis
