// What is said of a job without a finding.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

// How the summary puts a resource that is not the program's own work, or null.
const char* phrase_for_loss(Resource resource) {
  switch (resource) {
    case Resource::Setup:
    case Resource::Startup:
      return "in start-up and shutdown";
    case Resource::Core:
      return "without a CPU";
    case Resource::Io:
    case Resource::OtherEnd:
    case Resource::BlockedLoop:
      return "in I/O";
    case Resource::Pickling:
    case Resource::Transfer:
    case Resource::UnknownMpi:
      return "in MPI";
    case Resource::Hang:
    case Resource::UnknownSleep:
      return "asleep";
    default:
      return is_loss(resource) ? "waiting for other ranks or workers" : nullptr;
  }
}

}  // namespace

std::string describe_without_findings(const std::vector<Job>& jobs) {
  const Ranks ranks = all_of(jobs);
  // Half of a shorter run would not be enough for a finding.
  if (std::ranges::all_of(ranks, [](const RankSummary* rank) {
        return static_cast<double>(rank->ticks) < 2 * kLeastSamples;
      }))
    return "None: there are too few samples to tell. Record for longer, or at a higher rate.";
  if (std::ranges::any_of(jobs,
                          [](const Job& job) { return job.has_launcher() && !job.shows_mpi(); }))
    return "None, but this recording cannot show MPI. Record with native frames, or with `--mpi`.";

  std::map<std::string, double> parts, own_parts;
  double whole = 0, lost = 0, unknown = 0;
  for (const Job& job : jobs) {
    for (const LedgerRow& row : job.ledger.rows) {
      // A master's waits are its workers' time over again.
      if (row.resource == Resource::Workers) continue;
      whole += row.seconds;
      if (const char* phrase = phrase_for_loss(row.resource)) {
        parts[phrase] += row.seconds;
        lost += row.seconds;
      }
      if (row.resource == Resource::Timer) own_parts["in time.sleep"] += row.seconds;
      if (row.resource == Resource::Child) own_parts["waiting for child programs"] += row.seconds;
      if (row.resource == Resource::Gpu) own_parts["waiting for the GPU"] += row.seconds;
      if (row.resource == Resource::Events)
        own_parts["waiting for an event loop's timers and connections"] += row.seconds;
    }
  }
  for (const RankSummary* rank : ranks) {
    unknown += rank->time[Activity::Unknown];
    for (const auto& [name, seconds] : rank->phases) {
      if (name.starts_with("compiling")) own_parts[name] += seconds;
    }
    for (const auto& [place, line] : rank->signs) {
      for (const auto& [sign, seen] : line.signs) {
        if (is_collection(sign)) own_parts["in garbage collection"] += seen.seconds;
        if (sign == Sign::PageFaults) own_parts["in page faults"] += seen.seconds;
        if (sign == Sign::Compression || sign == Sign::Decompression)
          own_parts["in compression"] += seen.seconds;
      }
    }
    for (const auto& [name, seconds] : rank->compiled_children)
      own_parts["in the program " + name] += seconds;
  }
  const auto list = [&](const std::map<std::string, double>& all) {
    std::vector<std::string> shares;
    for (const auto& [name, seconds] : all) {
      if (seconds >= kLeastShare * whole)
        shares.push_back(fmt::format("{} {}", percent_text(std::min(seconds, whole), whole), name));
    }
    return fmt::to_string(fmt::join(shares, ", "));
  };
  const std::string own_share = percent_text(std::max(0.0, whole - lost - unknown), whole);
  std::string text = "None. The time goes to the program's own work";
  if (unknown >= kLeastShare * whole) {
    text = fmt::format(
        "None in what could be seen. {} of the time is in compiled code of unknown kind, and {} is "
        "known to be the program's own work",
        percent_text(std::min(unknown, whole), whole), own_share);
  } else if (lost + unknown >= kLeastShare * whole) {
    text = fmt::format("None. {} of the time is the program's own work", own_share);
  }
  if (const std::string shares = list(own_parts); !shares.empty())
    text += fmt::format(", with {}", shares);
  if (const std::string shares = list(parts); !shares.empty())
    text += fmt::format(". It also spends {}", shares);
  return text + '.';
}

}  // namespace pysample::analysis
