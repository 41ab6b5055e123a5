// Time in files.
#include "frames/frame_roles.hpp"
#include "finders.hpp"

namespace pysample::analysis {
namespace {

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

double io_time(const SiteCost& cost) { return cost.time[Activity::Io]; }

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

}  // namespace pysample::analysis
