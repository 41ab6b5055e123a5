// Time in which ranks, workers or the stages of a pipeline wait for each other.
#include "finders.hpp"
#include "pysample/analysis/repeat.hpp"

namespace pysample::analysis {
namespace {

std::string share_of_run(const Job& job, const Cause& cause) {
  return percent_text(cause.seconds, job.ledger.after_startup());
}

// The line may be in a helper that several functions call, so its usual caller is named too.
std::string place_of(const Site& site) {
  return site.name_with_callee() + (site.caller.empty() ? "" : ", called from " + site.caller);
}

// The time that each rank spends in the cause's lines itself.
std::vector<double> time_in_lines(const Job& job, const Cause& cause) {
  std::vector<double> seconds(job.ranks.size());
  for (const LedgerRow& row : job.ledger.rows) {
    if (row.wait == kNoLine && std::ranges::count(cause.lines, row.cause) > 0)
      seconds[row.rank] += row.seconds;
  }
  return seconds;
}

bool is_among_ranks(const Job& job, const Cause& cause) {
  return !job.ledger.site(cause.wait).call.empty();
}

Finding describe_late_worker(const Job& job, const Cause& cause) {
  Finding finding = finding_of("straggler", job, cause, ranks_at(job, main_ranks(cause.waits)));
  finding.message = fmt::format(
      "Workers run out of work while another is still in {}. That leaves {} of their time unused.",
      place_of(finding.site), share_of_run(job, cause));
  finding.remedy =
      "Give the workers equal parts, or cut the work into small tasks that any of them can take, "
      "with the long ones first.";
  return finding;
}

// Ranks that are late by their data are seldom just those of one host. So if all ranks of a host,
// and no others, are slower at lines that all run, the host is the likely cause.
void note_slow_host(const Job& job, std::span<const double> own, Finding& finding) {
  // Each of its ranks must take this much longer than any rank of another host.
  constexpr double kLeastSlowdown = 1.15;
  const std::string& host = job.ranks[std::ranges::max_element(own) - own.begin()].header.host;
  std::vector<double> there, elsewhere;
  std::vector<std::uint32_t> ranks;
  for (std::size_t index = 0; index < own.size(); ++index) {
    const bool is_there = job.ranks[index].header.host == host;
    (is_there ? there : elsewhere).push_back(own[index]);
    if (is_there) ranks.push_back(job.ranks[index].rank().value_or(0));
  }
  if (there.size() < 2 || elsewhere.empty() ||
      std::ranges::min(there) < kLeastSlowdown * std::ranges::max(elsewhere) ||
      std::ranges::min(elsewhere) < kLeastShare * std::ranges::max(there))
    return;
  finding.message += fmt::format(
      " The host {} is slow: all of its ranks ({}) take about {:.1f} times as long in these lines "
      "as those of other hosts.",
      host, ranges_text(ranks), spread_of(there).mean / spread_of(elsewhere).mean);
  finding.remedy = fmt::format(
      "Unless its ranks have more data, run without that host, as with `sbatch --exclude={}`, and "
      "tell the administrators.",
      host);
}

}  // namespace

Finding describe_late_work(const Job& job, const Cause& cause) {
  SecondsByRank delays = delays_at(job.ledger, cause.lines);
  if (!is_among_ranks(job, cause) || delays.empty()) return describe_late_worker(job, cause);
  // The path goes through only one of several ranks that are equally late. The others are those
  // that are as long in these lines, and that do not wait for them.
  std::vector<std::uint32_t> late = main_ranks(delays);
  const std::vector<std::uint32_t> waiting = main_ranks(cause.waits);
  const std::vector<double> own = time_in_lines(job, cause);
  const auto has = [](const auto& ranks, std::uint32_t rank) {
    return std::ranges::binary_search(ranks, rank);
  };
  const bool changes = late.size() > 1 && std::ranges::all_of(late, [&](std::uint32_t rank) {
                         return has(waiting, rank);
                       });
  const double usual =
      own[*std::ranges::min_element(waiting, {}, [&](std::uint32_t rank) { return own[rank]; })];
  if (!changes) {
    const double most =
        own[std::ranges::max(late, {}, [&](std::uint32_t rank) { return own[rank]; })];
    const std::vector<std::uint32_t> on_path = std::exchange(late, {});
    for (std::uint32_t rank = 0; rank < own.size(); ++rank) {
      const bool is_as_long = own[rank] - usual > (most - usual) / 2 && !has(waiting, rank);
      if (is_as_long || (has(on_path, rank) && own[rank] == most)) late.push_back(rank);
    }
  }
  const Ranks culprits = ranks_at(job, late), waiters = ranks_at(job, waiting);
  Finding finding = finding_of("straggler", job, cause, culprits);
  const std::string share =
      percent_text(std::min(cause.seconds, run_time(waiters)), run_time(waiters));
  if (changes) {
    finding.message = fmt::format(
        "The late rank changes from step to step ({}), and the others wait in {} for {} of the "
        "run. It is late because of {}.",
        listed("rank", finding.ranks), wait_text(job, cause), share, place_of(finding.site));
    finding.remedy =
        "Even out the work of each step, hand it out on demand, or synchronise less often.";
  } else {
    finding.message = fmt::format("{} {} waiting in {} for {} of the run. {} late because of {}.",
                                  subject(culprits, "keeps", "keep"),
                                  counted(waiters.size(), "rank"), wait_text(job, cause), share,
                                  late.size() == 1 ? "It is" : "They are", place_of(finding.site));
    finding.remedy =
        usual > kLeastShare * own[late.front()]
            ? "The other ranks run the same lines in less time. Even out the data, or if it is "
              "even, look for a slower core or host."
            : "Spread that work over the ranks, move it out of the loop, or make it faster.";
  }
  note_slow_host(job, own, finding);
  note_inference(job, cause, finding);
  note_unknown_time(job, cause, finding);
  return finding;
}

Finding describe_turns(const Job& job, const Cause& cause) {
  const Ranks ranks = ranks_at(job, main_ranks(cause.waits));
  Finding finding = finding_of("serial", job, cause, ranks);
  finding.message = fmt::format("{} turns in {}, and wait for each other in {} for {} of the run.",
                                subject(ranks, "takes", "take"), finding.site.name_with_callee(),
                                wait_text(job, cause), share_of_run(job, cause));
  note_unknown_time(job, cause, finding);
  finding.remedy =
      "Let the ranks do that work side by side. If each needs the last one's result, pass it on in "
      "small pieces, so that the next rank can begin early.";
  return finding;
}

Finding describe_slow_input(const Job& job, const Cause& cause) {
  // Without a thread to follow, the ledger has only the line that waits.
  const bool has_feeder = cause.own.empty();
  const SecondsByRank delays = delays_at(job.ledger, cause.lines);
  const Ranks ranks = ranks_at(job, main_ranks(has_feeder ? delays : cause.own));
  Finding finding = finding_of("slow-input", job, cause, ranks);
  const std::string share = share_of_run(job, cause);
  const auto& children = ranks.front()->compiled_children;
  if (has_feeder && cause.wait != cause.line) {
    finding.message = fmt::format(
        "The slowest stage is in {}. The others wait for it for {} of the run, mostly in {}.",
        place_of(finding.site), share, wait_text(job, cause));
    finding.remedy =
        std::string(
            "Make that stage faster, do its work once beforehand, or run more of it side by side") +
        (job.ledger.site(cause.wait).callee.ends_with("[torch]")
             ? ", as with a DataLoader's num_workers."
             : ".");
  } else if (!children.empty() || finding.site.callee.ends_with("[subprocess]")) {
    const auto child =
        std::ranges::max_element(children, {}, [](const auto& one) { return one.second; });
    finding.message =
        fmt::format("{} for {} in {} for {} of the run, and does nothing else meanwhile.",
                    subject(ranks, "waits", "wait"),
                    child != children.end() ? "the program " + child->first : "a child program",
                    finding.site.name(), share);
    finding.remedy =
        "Run several at once, as with a ThreadPoolExecutor, or start each with Popen and prepare "
        "the next meanwhile.";
  } else {
    finding.message =
        fmt::format("{} for input in {} for {} of the run.", subject(ranks, "waits", "wait"),
                    finding.site.name_with_callee(), share);
    finding.remedy = "Make the library's work for each item faster, or give it more workers.";
  }
  return finding;
}

Finding describe_gil(const Job& job, const Cause& cause) {
  const Ranks ranks = ranks_at(job, main_ranks(cause.waits));
  Finding finding = finding_of("gil", job, cause, ranks);
  finding.message = fmt::format(
      "{} {} of the run to threads that wait for the GIL while a core is idle, mostly in {}. "
      "Meanwhile {} holds it.",
      subject(ranks, "loses", "lose"), percent_text(cause.seconds_of_resource, run_time(ranks)),
      wait_text(job, cause), finding.site.name());
  finding.remedy =
      "Threads cannot run Python code side by side. Use processes, or code that releases the GIL, "
      "such as NumPy or numba's nogil.";
  return finding;
}

Finding describe_lock(const Job& job, const Cause& cause) {
  Finding finding = finding_of("serial", job, cause, ranks_at(job, main_ranks(cause.waits)));
  finding.message = fmt::format(
      "Workers take turns at a lock, and wait for it in {} for {} of the run. Meanwhile its holder "
      "is in {}.",
      wait_text(job, cause), share_of_run(job, cause), finding.site.name_with_callee());
  finding.remedy =
      "Do that work before taking the lock, and hold the lock only to change what is shared.";
  return finding;
}

}  // namespace pysample::analysis
