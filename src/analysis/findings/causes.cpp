#include "causes.hpp"

namespace pysample::analysis {
namespace {

// A rank or a further line is named if it has this share of the time of the one with the most.
constexpr double kLeastShareOfMost = 0.25;

// The ranks' samples are of the same moments, so many ranks cannot make up for fewer ticks than
// this.
constexpr double kLeastTicks = 4;

constexpr std::size_t kMaxSmallerCauses = 2;

// An idle core is a plain loss, whereas a program needs some I/O and some transfer.
bool leaves_cores_idle(Resource resource) {
  return resource == Resource::LateWork || resource == Resource::Turns;
}

bool is_large(const Job& job, Resource resource, double seconds) {
  const double whole = job.ledger.after_startup();
  const auto ranks = static_cast<double>(job.ranks.size());
  const bool is_proven = has_enough_samples(seconds, job.ranks.front()) &&
                         seconds / ranks >= kLeastTicks * job.interval();
  const bool is_unknown = resource == Resource::UnknownMpi || resource == Resource::UnknownSleep;
  return is_proven && seconds >= (is_unknown ? kLeastLoss : kLeastShare) * whole &&
         (leaves_cores_idle(resource) || job.ledger.seconds(is_loss) >= kLeastLoss * whole);
}

template <typename Key>
Key largest_of(const std::map<Key, double>& seconds) {
  return std::ranges::max_element(seconds, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

}  // namespace

std::vector<Cause> large_causes(const Job& job, Resource resource) {
  struct RowGroup {
    Cause cause;
    std::map<LineId, double> lines, waits;
  };
  const Ledger& ledger = job.ledger;
  std::map<std::tuple<std::string_view, std::string_view, std::uint32_t>, RowGroup> groups;
  double all = 0;
  for (const LedgerRow& row : ledger.rows) {
    if (row.resource != resource) continue;
    const auto& [site, drives] = (*ledger.lines)[row.cause];
    RowGroup& group = groups[{site.file, site.function, drives ? site.line : 0}];
    all += row.seconds;
    group.cause.seconds += row.seconds;
    group.cause.inferred += row.inferred;
    (row.wait == kNoLine ? group.cause.own : group.cause.waits)[row.rank] += row.seconds;
    group.lines[row.cause] += row.seconds;
    if (row.wait != kNoLine) group.waits[row.wait] += row.seconds;
  }
  if (groups.empty() || !is_large(job, resource, all)) return {};
  std::vector<Cause> causes;
  for (auto& [code, group] : groups) {
    Cause& cause = causes.emplace_back(std::move(group.cause));
    cause.resource = resource;
    cause.seconds_of_resource = all;
    cause.line = largest_of(group.lines);
    if (!group.waits.empty()) cause.wait = largest_of(group.waits);
    // A stray sample must not bring a line of the common work into the cause.
    for (const auto& [line, seconds] : group.lines) {
      if (line == cause.line || seconds > kLeastShare * kLeastShare * cause.seconds)
        cause.lines.push_back(line);
    }
  }
  std::ranges::stable_sort(causes, std::greater(), &Cause::seconds);
  // If the loss is spread over many lines, the largest stands for them all.
  const auto small = std::find_if(causes.begin() + 1, causes.end(), [&](const Cause& cause) {
    return !is_large(job, resource, cause.seconds);
  });
  Cause& largest = causes.front();
  for (const Cause& cause : std::span(small, causes.end())) {
    if (largest.smaller.size() < kMaxSmallerCauses &&
        cause.seconds >= kLeastShareOfMost * largest.seconds)
      largest.smaller.emplace_back(cause.line, cause.seconds);
  }
  causes.erase(small, causes.end());
  return causes;
}

std::vector<std::uint32_t> main_ranks(const SecondsByRank& seconds) {
  std::vector<std::uint32_t> ranks;
  const double most = seconds.empty() ? 0 : seconds.at(largest_of(seconds));
  for (const auto& [rank, time] : seconds) {
    if (time >= kLeastShareOfMost * most) ranks.push_back(rank);
  }
  return ranks;
}

Ranks ranks_at(const Job& job, const std::vector<std::uint32_t>& places) {
  Ranks ranks;
  for (const std::uint32_t place : places) ranks.push_back(&job.ranks[place]);
  return ranks.empty() ? all_of(job) : ranks;
}

Ranks ranks_with(const Job& job, Resource resource) {
  SecondsByRank seconds;
  for (const LedgerRow& row : job.ledger.rows) {
    if (row.resource == resource && row.wait == kNoLine) seconds[row.rank] += row.seconds;
  }
  return ranks_at(job, main_ranks(seconds));
}

SecondsByRank delays_at(const Ledger& ledger, std::span<const LineId> lines) {
  SecondsByRank seconds;
  for (const LineId line : lines) {
    for (auto delay = ledger.delays.lower_bound({line, 0});
         delay != ledger.delays.end() && delay->first.first == line; ++delay)
      seconds[delay->first.second] += delay->second;
  }
  return seconds;
}

double total_of(const SecondsByRank& seconds) {
  double total = 0;
  for (const auto& [rank, time] : seconds) total += time;
  return total;
}

Finding finding_of(std::string kind, const Job& job, const Cause& cause, const Ranks& ranks) {
  Finding finding =
      make_finding(std::move(kind), ranks, cause.seconds, job.ledger.site(cause.line));
  for (const LineId line : cause.lines) finding.code.push_back(job.ledger.site(line));
  return finding;
}

std::string wait_text(const Job& job, const Cause& cause) {
  const Site& site = job.ledger.site(cause.wait != kNoLine ? cause.wait : cause.line);
  if (site.call.empty()) return site.name();
  return site.file.empty() ? site.call : fmt::format("{} ({})", site.call, site.place());
}

void note_inference(const Job& job, const Cause& cause, Finding& finding) {
  if (cause.inferred <= cause.seconds / 2) return;
  finding.is_inferred = true;
  const bool can_layer_help =
      !job.ranks.front().has_mpi_layer && wait_text(job, cause).starts_with("MPI_");
  finding.message += " This is inferred from which ranks are outside such calls";
  finding.message += can_layer_help ? "; `record --mpi` shows the peers." : ".";
}

void note_unknown_time(const Job& job, const Cause& cause, Finding& finding) {
  const Site& site = job.ledger.site(cause.line);
  const SiteCosts costs = costs_by_line(all_of(job));
  const auto line = costs.find({site.function, site.file, site.line});
  if (line == costs.end() || job.ranks.size() < 2 || job.ranks.front().has_mpi_layer) return;
  const SiteCost& cost = line->second;
  if (cost.in_gaps <= (cost.time.own() + cost.time[Activity::CpuWait]) / 2) return;
  finding.is_inferred = true;
  finding.message +=
      " Most of the time at that line is of unknown kind, so it may be a wait for other ranks "
      "rather than work.";
}

}  // namespace pysample::analysis
