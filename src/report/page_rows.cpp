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
          ((cell.lane * 2U + (cell.is_left_out ? 1U : 0U)) * 2U + (cell.waits ? 1U : 0U)) *
                  kActivityCount +
              static_cast<std::uint64_t>(cell.activity),
          cell.micros})
      numbers.add(number);
  }
  return numbers.text();
}

Json curves_json(const TimelineBins::Curves& curves) {
  Json list = Json::array();
  for (std::size_t curve = 0; curve < TimelineBins::kCurveCount; ++curve) {
    PackedNumbers numbers;
    for (const double value : curves.at(curve)) numbers.add_rounded(value / kCurveUnits.at(curve));
    list.push_back(numbers.text());
  }
  return list;
}

}  // namespace

Json recording_row_json(const RankSummary& summary, std::size_t job, const TimelineBins& binned,
                        const TimelineBins::Shape& shape, const TaskNumbers& task_numbers) {
  const double bin_seconds = profile::in_seconds(shape.width);
  Json row{{"label", profile::printable(summary.label)},
           {"rank", or_null(summary.rank())},
           {"job", job},
           {"lane", lane_text(binned.lead, bin_seconds)},
           {"threads", Json::array()},
           {"host", profile::printable(summary.header.host)},
           {"cores", summary.limits.available_cores},
           {"curves", curves_json(binned.curves)},
           {"processCurves", Json::object()},
           {"binsInSlice", binned.bins_in_slice},
           {"cells", cells_text(binned.cells)}};
  for (const TimelineBins::Lane& lane : binned.threads)
    row["threads"].push_back({{"label", profile::printable(lane.name)},
                              {"process", profile::printable(lane.process)},
                              {"lane", lane_text(lane, bin_seconds)}});
  for (const auto& [process, curves] : binned.process_curves)
    row["processCurves"][profile::printable(process)] = curves_json(curves);
  PackedNumbers tasks;
  for (const std::string& name : binned.tasks)
    tasks.add(task_numbers.contains(name) ? task_numbers.at(name) : 0);
  row["tasks"] = tasks.text();
  return row;
}

std::string path_text(const RankSummary& summary, const TimelineBins& binned,
                      const TimelineBins::Shape& shape, std::span<const profile::StackId> places) {
  std::map<profile::ThreadId, std::size_t> lanes;
  for (const TimelineBins::Lane& lane : binned.threads)
    lanes.emplace(lane.thread, lanes.size() + 1);
  // By bin, stack and lane.
  std::map<std::array<std::size_t, 3>, double> sums;
  for (const PathStretch& stretch : summary.critical_path) {
    double left = stretch.to - stretch.from;
    const auto add = [&](std::size_t bin, double seconds) {
      sums[{bin, places[stretch.node], lanes[stretch.thread]}] += seconds;
      left -= seconds;
    };
    shape.spread(stretch.from, stretch.to, add);
    // The path's last moment may lie past the last bin.
    if (left > 1e-6) add(shape.bin_at(profile::Micros(std::llround(stretch.to * 1e6))), left);
  }
  PackedNumbers numbers;
  for (const auto& [key, seconds] : sums) {
    for (const std::size_t number : key) numbers.add(number);
    numbers.add_rounded(seconds * 1e6);
  }
  return numbers.text();
}

std::unique_ptr<Accumulator> follow_lines_memory(Scan& scan, const RankAllocations& allocations,
                                                 const TimelineBins::Shape& shape,
                                                 LinesMemory& memory) {
  // A line, and one of its entries, take about as much of the page as this many cells.
  constexpr std::size_t kCellsOfLine = 96, kCellsOfEntry = 2;
  constexpr std::size_t kMostLines = 1000;
  for (const LineAllocations* line :
       allocations.largest_lines(std::min(shape.max_cells / kCellsOfLine + 8, kMostLines)))
    memory[line->site];
  // Most lines hold still for most of the time.
  const std::size_t entries = shape.max_cells / kCellsOfEntry / (memory.size() / 4 + 1);
  return follow_allocations(
      scan, [&shape](profile::Micros time) { return shape.bin_at(time); }, shape.bins, entries,
      [&memory](AllocationHistory now) {
        for (auto& [site, history] : memory) {
          const profile::Allocated& sum = now.lines[site];
          const std::array<std::uint64_t, 3> bytes{sum.peak_bytes, sum.live_bytes,
                                                   sum.allocated_bytes};
          if (std::exchange(history.latest, bytes) == bytes) continue;
          history.entries.add(now.bin);
          for (const std::uint64_t figure : bytes) history.entries.add(figure);
        }
      });
}

Json lines_memory_json(const LinesMemory& memory) {
  Json lines = Json::array();
  for (const auto& [site, history] : memory)
    lines.push_back({{"file", profile::valid_utf8(site.file)},
                     {"line", site.line},
                     {"history", history.entries.text()}});
  return lines;
}

Json untimed_row_json(const std::string& label, const std::map<profile::StackId, double>& sums,
                      std::size_t bins) {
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
          {"binsInSlice", bins},
          {"cells", cells_text(cells)}};
}

}  // namespace pysample::reporting
