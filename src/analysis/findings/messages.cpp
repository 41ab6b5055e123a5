// Time that messages cost although no rank is late: moving data, pickling, and taking turns.
#include "frames/frame_roles.hpp"
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// Each of these is a finding from this share of the job's time on.
constexpr double kLeastTransferShare = 0.3;
constexpr double kLeastPicklingShare = 0.2;
constexpr double kLeastSerialShare = 0.3;
// Below the first size a message costs mostly its latency, and above the second mostly its bytes.
constexpr double kSmallMessageBytes = 8 << 10;
constexpr double kLargeMessageBytes = 64 << 10;

struct Transfer {
  double seconds = 0;
  double seconds_with_size = 0, byte_seconds = 0;
};

std::map<Site, Transfer> transfers_of(const Job& job) {
  std::map<Site, Transfer> transfers;
  for (const RankSummary& rank : job.ranks) {
    for (const auto& [id, cost] : rank.mpi) {
      const Site& site = rank.sites[id];
      if (!cost.is_split_known || site.call == "MPI_Finalize" || site.call == "mpi4py.futures")
        continue;
      // A call that had not ended when the recording did may never end.
      const double unended =
          !rank.last.empty() && rank.final_wait.site == id ? rank.final_wait.seconds : 0;
      Transfer& transfer = transfers[{site.function, site.file, site.line, site.call}];
      transfer.seconds += std::max(0.0, rank.costs[id].time[Activity::Mpi] - cost.wait - unended);
      transfer.seconds_with_size += cost.seconds_with_size;
      transfer.byte_seconds += cost.byte_seconds;
    }
  }
  return transfers;
}

void describe_sizes(const Transfer& transfer, Finding& finding) {
  const bool is_known = transfer.seconds_with_size > transfer.seconds / 4;
  const double bytes = is_known ? transfer.byte_seconds / transfer.seconds_with_size : 0;
  finding.remedy = "Exchange less data or less often, or overlap the exchange with work.";
  if (!is_known) return;
  if (bytes < kSmallMessageBytes) {
    finding.message += fmt::format(" It makes many small messages, of {} each.", bytes_text(bytes));
    finding.remedy = "Gather many values into one array, and send or reduce that in one call.";
  } else if (bytes > kLargeMessageBytes) {
    finding.message += fmt::format(" Its messages are large, {} each.", bytes_text(bytes));
    finding.remedy =
        "Send fewer bytes: only what has changed, a smaller type, or less often. Or overlap the "
        "transfer with work, by calls that do not block.";
  } else {
    finding.message += fmt::format(" Its messages have {} each.", bytes_text(bytes));
  }
}

double total_of(const Ranks& ranks, double SiteCost::*cost) {
  return sum(ranks, [&](const RankSummary& rank) { return rank.total(cost); });
}

}  // namespace

Findings find_communication(const Job& job) {
  const Ranks ranks = all_of(job);
  const std::map<Site, Transfer> transfers = transfers_of(job);
  double seconds = 0;
  for (const auto& [site, transfer] : transfers) seconds += transfer.seconds;
  if (ranks.size() < 2 || seconds < kLeastTransferShare * run_time(ranks) ||
      !has_enough_samples(seconds / static_cast<double>(ranks.size()), *ranks.front()) ||
      !find_stuck(job).empty()) {
    return {};
  }
  const auto& [site, transfer] = *std::ranges::max_element(
      transfers, {}, [](const auto& entry) { return entry.second.seconds; });
  Finding finding = make_finding("communication", ranks, seconds, site);
  finding.message = fmt::format(
      "The ranks spend {} of the run moving data, with no rank late. The largest part, {}, is {} "
      "in {}.",
      percent_text(seconds, run_time(ranks)), percent_text(transfer.seconds, run_time(ranks)),
      site.call, site.name());
  describe_sizes(transfer, finding);
  note_inference(finding, ranks, are_waits_inferred(ranks));
  return {finding};
}

Findings find_pickling(const Job& job) {
  const auto pickling = [](const RankSummary& rank) { return rank.total(&SiteCost::pickling); };
  const Ranks ranks = select(job, [&](const RankSummary& rank) {
    return pickling(rank) >= kLeastPicklingShare * rank.time.after_startup() &&
           has_enough_samples(pickling(rank), rank);
  });
  if (ranks.empty()) return {};
  Finding finding = make_finding("pickling", ranks, sum(ranks, pickling),
                                 heaviest(costs_by_line(ranks), &SiteCost::pickling));
  // The other ranks wait while one pickles for them.
  for (const RankSummary* rank : ranks) finding.saving = std::max(finding.saving, pickling(*rank));
  finding.message = fmt::format(
      "{} {} of the run pickling and unpickling the objects that mpi4py sends, mostly in {}.",
      subject(ranks, "spends", "spend"), percent_text(finding.seconds, run_time(ranks)),
      finding.site.name_with_callee());
  finding.remedy =
      "Keep the data in NumPy arrays, and send those with the upper-case methods, such as Send and "
      "Bcast. For objects that hold large arrays, use mpi4py.util.pkl5.";
  return {finding};
}

Findings find_serial(const Job& job) {
  const Ranks ranks =
      select(job, [](const RankSummary& rank) { return rank.total(&SiteCost::turns) > 0; });
  // If every rank hands in a result at each step, the step's busy rank is a straggler.
  const std::string wait = commonest_wait(ranks);
  if (ranks.size() < 2 || need_in(wait) == MpiNeed::RootNeedsAll ||
      need_in(wait) == MpiNeed::DataOfAll || wait.starts_with("torch")) {
    return {};
  }
  const auto count = static_cast<double>(ranks.size());
  const double work = total_of(ranks, &SiteCost::turns);
  // Side by side, that work would take the time of one rank's part.
  const double saving = job.seconds_in_turns - work / count;
  if (job.seconds_in_turns < kLeastSerialShare * run_time(ranks) / count ||
      !has_enough_samples(saving, *ranks.front())) {
    return {};
  }
  Finding finding = make_finding("serial", ranks, saving * count,
                                 heaviest(costs_by_line(ranks), &SiteCost::turns));
  finding.message = fmt::format(
      "{} turns for {} of the run: on average {:.1f} of them work at a time, mostly in {}, while "
      "the others wait in {}.",
      subject(ranks, "takes", "take"),
      percent_text(std::min(job.seconds_in_turns * count, run_time(ranks)), run_time(ranks)),
      work / job.seconds_in_turns, finding.site.name_with_callee(), commonest_wait(ranks));
  note_unknown_time(finding, ranks);
  finding.remedy =
      "Let the ranks do that work side by side. If each needs the last one's result, pass it on in "
      "small pieces, so that the next rank can begin early.";
  return {finding};
}

}  // namespace pysample::analysis
