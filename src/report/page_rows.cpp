#include "page_rows.hpp"

#include "packed_numbers.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;

// A share of a bin is stored as a number up to this, the largest that takes one byte in LEB128.
constexpr double kWholeBin = 127;
// By TimelineBins::Curve: percent of a core, MiB, and KiB a second.
constexpr std::array kCurveUnits{0.01, 1048576.0, 1024.0};

// Each bin's share of each activity.
std::string lane_text(const TimelineBins::Lane& lane, double bin_seconds) {
  PackedNumbers numbers;
  for (const Split& bin : lane.bins) {
    for (const double seconds : bin.seconds) numbers.add_rounded(kWholeBin * seconds / bin_seconds);
  }
  return numbers.text();
}

std::string cells_text(const std::vector<TimelineBins::Cell>& cells) {
  PackedNumbers numbers;
  for (const TimelineBins::Cell& cell : cells) {
    for (const std::uint64_t number :
         {std::uint64_t{cell.slice}, std::uint64_t{cell.stack},
          cell.lane * kActivityCount + static_cast<std::uint64_t>(cell.activity), cell.micros})
      numbers.add(number);
  }
  return numbers.text();
}

Json allocations_json(const RankAllocations& allocations, std::size_t count) {
  Json lines = Json::array();
  for (const LineAllocations* line : allocations.largest_lines(count)) {
    lines.push_back(
        {{"file", profile::valid_utf8(line->site.file)},
         {"line", line->site.line},
         {"bytes", {line->sum.peak_bytes, line->sum.live_bytes, line->sum.allocated_bytes}}});
  }
  return lines;
}

}  // namespace

Json recording_row_json(const RankSummary& summary, std::size_t job, const TimelineBins& binned,
                        const TimelineBins::Shape& shape, const TaskNumbers& task_numbers) {
  const double bin_seconds = shape.seconds / static_cast<double>(shape.bins);
  Json row{{"label", profile::printable(summary.label)},
           {"rank", or_null(summary.rank())},
           {"job", job},
           {"lane", lane_text(binned.lead, bin_seconds)},
           {"threads", Json::array()},
           {"curves", Json::array()},
           {"slices", binned.slices},
           {"cells", cells_text(binned.cells)}};
  for (const TimelineBins::Lane& lane : binned.threads)
    row["threads"].push_back({{"label", profile::printable(lane.name)},
                              {"process", profile::printable(lane.process)},
                              {"lane", lane_text(lane, bin_seconds)}});
  for (std::size_t curve = 0; curve < TimelineBins::kCurveCount; ++curve) {
    PackedNumbers numbers;
    for (const double value : binned.curves.at(curve))
      numbers.add_rounded(value / kCurveUnits.at(curve));
    row["curves"].push_back(numbers.text());
  }
  PackedNumbers tasks;
  for (const std::string& name : binned.tasks)
    tasks.add(task_numbers.contains(name) ? task_numbers.at(name) : 0);
  row["tasks"] = tasks.text();
  // An entry takes about as much of the page as this many cells.
  constexpr std::size_t kCellsOfLine = 24;
  if (summary.allocations)
    row["allocations"] = allocations_json(*summary.allocations, shape.max_cells / kCellsOfLine + 1);
  return row;
}

Json untimed_row_json(const std::string& label, const std::map<profile::StackId, double>& sums) {
  std::vector<TimelineBins::Cell> cells;
  cells.reserve(sums.size());
  for (const auto& [stack, seconds] : sums)
    cells.push_back({0, stack, static_cast<std::uint64_t>(std::round(seconds * 1e6))});
  return {{"label", profile::printable(label)},
          {"rank", nullptr},
          {"job", -1},
          {"lane", ""},
          {"threads", Json::array()},
          {"curves", Json::array()},
          {"slices", 1},
          {"cells", cells_text(cells)}};
}

}  // namespace pysample::reporting
