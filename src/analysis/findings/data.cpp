// Time in files, and memory against its limit.
#include "../frame_roles.hpp"
#include "finders.hpp"

namespace pysample::analysis {
namespace {

using profile::MemoryLimit;

constexpr double kMebibyte = 1 << 20;

// I/O is a finding once it takes `kLeastIoShare` of a rank's time. The line with the most I/O is
// named, and so is any other line that takes `kLeastIoShareOfLine` of the time by itself.
constexpr double kLeastIoShare = 0.25;
constexpr double kLeastIoShareOfLine = 0.2;
// A file library can also work on memory alone. A line is taken to do so if it is blocked for less
// than half of its I/O time, and moves fewer bytes than this per second.
constexpr double kLeastIoBytesPerSecond = 10'000;
// A line that writes also reads a little, and the other way round. A direction with less than this
// share of the bytes is left out of the message.
constexpr double kLeastDirectionShare = 0.01;

// Memory grows all through the run if each fifth of the run has this share of the growth, where
// even growth would give 0.2. A total growth below `kLeastGrowthBytes` is no finding.
constexpr double kLeastGrowthShareOfFifth = 0.06;
constexpr double kLeastGrowthBytes = 200 * kMebibyte;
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

double io_time(const SiteCost& cost) { return cost.time[Activity::Io]; }
double peak_of(const RankSummary& rank) { return rank.peak_bytes; }

bool moves_few_bytes(const SiteCost& cost) {
  return cost.bytes_read + cost.bytes_written < kLeastIoBytesPerSecond * io_time(cost);
}

bool waits_for_other_end(const SiteCost& cost) { return cost.pipe_waits > io_time(cost) / 2; }

// These libraries map a file into memory, and no counter shows those bytes.
bool maps_files(const Site& site) { return holds_any(site.callee, {"[polars]", "[pyarrow]"}); }

std::string rates(const Site& site, const SiteCost& cost) {
  if (waits_for_other_end(cost)) return "waits for a pipe, a connection or a file server";
  if (maps_files(site) && moves_few_bytes(cost)) return "parses its input";
  std::vector<std::string> parts;
  for (const auto& [verb, bytes] :
       {std::pair{"reads", cost.bytes_read}, {"writes", cost.bytes_written}}) {
    if (bytes > kLeastDirectionShare * (cost.bytes_read + cost.bytes_written)) {
      parts.push_back(
          fmt::format("{} {} at {}/s", verb, bytes_text(bytes), bytes_text(bytes / io_time(cost))));
    }
  }
  return parts.empty() ? "waits, and moves hardly any data"
                       : fmt::to_string(fmt::join(parts, " and "));
}

// A program that loads its data and then works on it does not count. The curve's last point is left
// out, because a program frees its memory as it ends.
bool keeps_growing(const RankSummary& rank) {
  const std::vector<float>& curve = rank.resident;
  if (curve.empty() || !has_enough_samples(rank.time.after_startup() / kGrowthRunFactor, rank))
    return false;
  const double growth = curve[curve.size() - 2] - curve.front();
  const std::size_t fifth = curve.size() / 5;
  for (std::size_t end = curve.size() - 2; end > fifth; end -= fifth) {
    if (curve[end] - curve[end - fifth] < kLeastGrowthShareOfFifth * growth) return false;
  }
  return rank.total(&SiteCost::bytes_grown) > kLeastGrowthBytes;
}

Finding memory_finding(const Ranks& ranks, std::string message, std::string remedy,
                       bool names_lines) {
  const SiteCosts costs = costs_by_line(ranks);
  const Site site = heaviest(costs, &SiteCost::bytes_grown);
  Finding finding = make_finding("memory", ranks, 0, site);
  finding.message = std::move(message);
  finding.remedy = std::move(remedy);
  if (names_lines && !site.file.empty()) {
    finding.seconds = costs.at(site).time.own();
    finding.message += fmt::format(" It grew most in {}, by {}.", site.name(),
                                   bytes_text(costs.at(site).bytes_grown));
  }
  return finding;
}

const char* owner_of(MemoryLimit limit) {
  if (limit == MemoryLimit::Slurm) return "the Slurm job asked for";
  return limit == MemoryLimit::Host ? "the host has" : "the cgroup allows";
}

}  // namespace

Findings find_io(const Job& job) {
  Findings findings;
  const Ranks ranks = select(job, [](const RankSummary& rank) {
    return rank.time[Activity::Io] >= kLeastIoShare * rank.time.after_startup() &&
           has_enough_samples(rank.time[Activity::Io], rank);
  });
  if (ranks.empty()) return {};
  const SiteCosts costs = costs_by_line(ranks);
  const double total = sum(ranks, [](const RankSummary& rank) { return rank.time[Activity::Io]; });
  const Site worst = heaviest(costs, io_time);
  for (const auto& [site, cost] : costs) {
    if (io_time(cost) == 0 ||
        (site != worst && io_time(cost) < kLeastIoShareOfLine * run_time(ranks)))
      continue;
    if (cost.io_waits < io_time(cost) / 2 && moves_few_bytes(cost) && !maps_files(site)) continue;
    Finding finding = make_finding("io", ranks, io_time(cost), site);
    finding.message = fmt::format(
        "{} {} of the run in I/O at {}, which {}. All I/O takes {}.",
        subject(ranks, "spends", "spend"), percent_text(io_time(cost), run_time(ranks)),
        site.name_with_callee(), rates(site, cost), percent_text(total, run_time(ranks)));
    finding.remedy =
        "Use a binary format such as HDF5 or .npy rather than text, move data in fewer and larger "
        "pieces, or use a local disk.";
    if (starts_with_any(site.callee, {"MPI_"}) ||
        holds_any(site.callee, {"[h5py]", "[netCDF4]", "[zarr]", "save [numpy]", "load [numpy]",
                                "tofile", "fromfile"}))
      finding.remedy =
          "Move less data or less often, in fewer and larger pieces, or use a faster disk.";
    if (waits_for_other_end(cost))
      finding.remedy = "Make the other end faster, or do other work meanwhile.";
    if (holds_any(site.callee, {"socket", "[http]", "[urllib", "[requests]", "[ssl]"}))
      finding.remedy =
          "It waits for the other end of a connection. Make fewer requests, or several at once.";
    findings.push_back(std::move(finding));
  }
  return findings;
}

Findings find_memory(const Job& job) {
  Findings findings;
  std::map<std::pair<std::string, std::string>, Ranks> scopes;
  for (const RankSummary& rank : job.ranks) {
    if (rank.limits.memory_bytes != 0)
      scopes[{rank.header.host, rank.limits.memory_scope}].push_back(&rank);
  }
  const Ranks* fullest = nullptr;
  const auto limit_of = [](const Ranks& ranks) {
    return static_cast<double>(ranks.front()->limits.memory_bytes);
  };
  for (const auto& [scope, ranks] : scopes) {
    if (fullest == nullptr ||
        sum(ranks, peak_of) / limit_of(ranks) > sum(*fullest, peak_of) / limit_of(*fullest))
      fullest = &ranks;
  }
  if (fullest == nullptr) return {};
  const RankSummary& first = *fullest->front();
  const double peak = sum(*fullest, peak_of);
  const double limit = limit_of(*fullest);
  const std::string use =
      fmt::format("{} at {}: {} of the {} that {}.", subject(*fullest, "peaks", "together peak"),
                  bytes_text(peak), percent_text(peak, limit), bytes_text(limit),
                  owner_of(first.limits.memory_limit));
  const Ranks growing = select(job, keeps_growing);
  if (peak > kNearlyFullShare * limit) {
    findings.push_back(memory_finding(
        *fullest, use, "Ask for more memory, or keep less at once, before the job is killed.",
        true));
  } else if (!growing.empty()) {
    findings.push_back(memory_finding(
        growing,
        fmt::format("{} The use grows all through the run{}.", use,
                    growing.size() < job.ranks.size()
                        ? " on " + listed("rank", rank_numbers(growing))
                        : ""),
        "Look for a list or a cache that only grows, or write results out as they come.", true));
  } else if (first.limits.memory_limit == MemoryLimit::Slurm && peak < kWastefulShare * limit &&
             limit - peak > kLeastUnusedBytes && first.complete && first.has_exited &&
             has_enough_samples(first.time.total(), first) &&
             first.header.placement.value_or(profile::Placement{}).size.value_or(1) <=
                 job.ranks.size()) {
    findings.push_back(memory_finding(
        *fullest, use,
        fmt::format("Ask for less, as with --mem={:.0f}M, and the job will start sooner.",
                    kSuggestedFactor * peak / kMebibyte + kSuggestedExtraMebibytes),
        false));
  }
  return findings;
}

}  // namespace pysample::analysis
