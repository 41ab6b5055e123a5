#include <fmt/ranges.h>

#include <cmath>
#include <set>

#include "html_page.hpp"
#include "page_names.hpp"
#include "page_rows.hpp"
#include "page_sources.hpp"
#include "page_summary.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_mapper.hpp"
#include "pysample/analysis/timeline_bins.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/report/html.hpp"
#include "report_js.hpp"

namespace pysample::reporting {
namespace {

using namespace analysis;
using profile::StackId;

// Together these keep a page under 20 MB.
constexpr std::size_t kMaxBins = 2048;
constexpr std::size_t kMaxLaneBins = 300'000;
constexpr std::size_t kMaxCells = 400'000;
constexpr std::size_t kMaxTasks = 1000;
constexpr std::size_t kMaxGpus = 8;
constexpr std::size_t kMaxRanksWithGpus = 128;
constexpr std::size_t kMaxThreadLanes = 64;
// The bins leave room for this many lanes of threads in each row, unless the rows are very many.
constexpr std::size_t kUsualThreadLanes = 16;
constexpr std::size_t kLeastBins = 128;
// However many ranks there are, each keeps this many cells.
constexpr std::size_t kLeastCells = 16;

// Gathers the `data` that the page's scripts draw from.
class ReportPageBuilder final : public ReportPage {
 public:
  ReportPageBuilder(Profiles& profiles, std::string title)
      : profiles_(profiles), title_(std::move(title)) {}

  void begin(const Report& report) override {
    simplify_tree(report);
    start_data(report);
    for (const Job& job : report.jobs) {
      for (const RankSummary& rank : job.ranks) {
        row_by_path_[rank.path] = rows_.size();
        rows_.push_back({&rank, job.index});
      }
    }
    shape_ = rows_.empty() ? TimelineBins::Shape() : choose_shape();
    data_.update({{"startMicros", shape_.start.count()},
                  {"binMicros", shape_.width.count()},
                  {"bins", shape_.bins}});
    tables_.assign(worker_count(profiles_), report.tree.table());
  }

  void prepare(Scan& scan, const RankSummary& rank, std::size_t worker) override {
    profile::StackTable& table = tables_[worker];
    const auto find_stack = [this, &table](StackId stack) { return place(stack, table); };
    const auto keep = [this, index = row_by_path_.at(rank.path)](TimelineBins binned) {
      Row& row = rows_[index];
      row.json = recording_row_json(*row.rank, row.job, binned, shape_, task_numbers_);
      row.threads_left_out = binned.threads_left_out;
      row.json["path"] = path_text(*row.rank, binned, shape_, places_);
      row.bins_in_slice = binned.bins_in_slice;
      row.has_merged_stacks = binned.has_merged_stacks;
      if (index < kMaxRanksWithGpus) row.gpus = std::move(binned.gpus);
    };
    scan.add(bin_timeline(scan, shape_, {tree_.stacks(), table, find_stack}, keep));
    if (rank.allocations)
      scan.add(follow_lines_memory(scan, *rank.allocations, shape_,
                                   rows_[row_by_path_.at(rank.path)].memory));
  }

  std::string html(const Report& report, bool with_sources) override {
    add_recordings();
    add_others();
    data_.update(names_json(tree_, report, profiles_));
    data_["whatIf"] = page_what_if_json(report);
    data_["loops"] = page_loops_json(report);
    data_["jobs"] = job_summaries_json(report);
    data_["jobCount"] = report.jobs.size();
    data_["findings"] = page_findings_json(report);
    data_["mpi"] = page_mpi_json(report);
    data_["view"] = profile::printable(describe_view());
    data_["verdict"] = profile::printable(report.summary);
    data_["sources"] = with_sources ? sources_json(tree_, profiles_) : Json::object();
    data_["merged"] = notes_;
    return html_page(title_, data_, assets::kReportJs);
  }

 private:
  // What is kept of one recording's bins.
  struct Row {
    const RankSummary* rank = nullptr;
    std::size_t job = 0;
    Json json;  // Null if the file has become unreadable since the first pass.
    std::size_t threads_left_out = 0, bins_in_slice = 1;
    LinesMemory memory;
    bool has_merged_stacks = false;
    std::map<std::string, std::vector<profile::GpuValues>> gpus;
  };

  // Merges the shortest calls into their callers, until the tree is small enough.
  void simplify_tree(const Report& report) {
    tree_ = simplified(report.tree, report.own, 0, &places_);
    if (tree_.size() <= kMaxPageNodes) return;
    std::vector<Weight> totals = tree_.totals();
    std::ranges::nth_element(totals, totals.begin() + kMaxPageNodes, std::greater(),
                             &Weight::seconds);
    const double least = std::nextafter(totals[kMaxPageNodes].seconds, INFINITY);
    std::vector<StackId> merged_places;
    tree_ = simplified(tree_, report.own, least, &merged_places);
    for (StackId& place : places_) place = merged_places[place];
    notes_ = {fmt::format("Calls of under {} count for their callers.",
                          tree_.lacks_times ? counted(samples_in(least) + 1, "sample")
                          : least < 0.01    ? "0.01 s"
                                            : seconds_text(least))};
  }

  void start_data(const Report& report) {
    data_ = {{"title", profile::printable(title_)},
             {"estimated", tree_.estimated},
             {"sampleSeconds", tree_.lacks_times ? Json(kNominalSampleSeconds) : Json()},
             {"rows", Json::array()},
             {"stacks", Json::parse(exporting::stacks_json(tree_.stacks(), report.own))}};
    for (const char* key : {"activities", "tasks", "gpuCurves"}) data_[key] = Json::array();
    for (const ActivityName& name : kActivityNames)
      data_["activities"].push_back({{"key", name.key}, {"label", name.label}});
    for (const TaskRow& task : task_rows(report.jobs)) {
      if (task_numbers_.size() == kMaxTasks) break;
      data_["tasks"].push_back(
          {{"name", profile::printable(task.name)}, {"seconds", task.pace.seconds}});
      task_numbers_.emplace(task.name, task_numbers_.size() + 1);
    }
  }

  [[nodiscard]] std::string describe_view() const {
    const View& view = profiles_.view();
    std::string text = capitalised(view.describe()) + (rows_.size() > 1 ? " and ranks." : ".");
    if (view.chooses_stacks() && !rows_.empty())
      text += " Of these options, only ranks and times narrow the summary and the findings.";
    return text;
  }

  [[nodiscard]] TimelineBins::Shape choose_shape() const {
    const std::size_t rows = rows_.size();
    double start = INFINITY, end = 0, interval = 0;
    for (const Row& row : rows_) {
      start = std::min(start, row.rank->start);
      end = std::max(end, row.rank->end);
      interval = std::max(interval, profile::in_seconds(row.rank->header.interval));
    }
    const std::size_t room = std::max(kMaxLaneBins / rows / kUsualThreadLanes,
                                      std::min(kMaxLaneBins / rows, kLeastBins));
    const double least_width =
        std::max(interval, (end - start) / static_cast<double>(std::min(room, kMaxBins)));
    TimelineBins::Shape shape;
    // The widths are 1, 2, 5, 10, 20 and so on.
    for (int step = 0; profile::in_seconds(shape.width) < least_width; ++step)
      shape.width = step % 3 == 1 ? shape.width * 5 / 2 : shape.width * 2;
    const auto micros = [](double seconds) {
      return profile::Micros(std::llround(std::max(0.0, seconds) * 1e6));
    };
    shape.start = micros(start) / shape.width * shape.width;
    shape.bins = static_cast<std::size_t>((micros(end) - shape.start) / shape.width) + 1;
    shape.max_cells = std::max<std::size_t>(kMaxCells / rows, kLeastCells);
    shape.max_threads = std::min<std::size_t>(kMaxLaneBins / rows / shape.bins, kMaxThreadLanes);
    if (shape.max_threads < 2) shape.max_threads = 0;
    return shape;
  }

  // Gives the node of the page's tree for a node of `table`, which began as a copy of the report's
  // table. If a file has grown since the first pass, its new stacks count for their callers.
  [[nodiscard]] StackId place(StackId node, const profile::StackTable& table) const {
    while (node >= places_.size()) node = table.stacks().nodes[node].parent;
    return places_[node];
  }

  void add_recordings() {
    for (Row& row : rows_) {
      if (row.json.is_null()) continue;
      if (row.rank->allocations) row.json["allocations"] = lines_memory_json(row.memory);
      data_["rows"].push_back(std::move(row.json));
    }
    if (!rows_.empty()) note_merged_detail();
    std::set<std::pair<std::string, std::string>> shown;
    for (const auto& [path, index] : row_by_path_) {
      const Row& row = rows_[index];
      for (const GpuSummary& gpu : row.rank->gpus) {
        const auto bins = row.gpus.find(gpu.device.uuid);
        if (bins != row.gpus.end() && shown.size() < kMaxGpus &&
            shown.emplace(gpu.host, gpu.device.uuid).second)
          add_gpu(gpu, bins->second, shown.size() - 1);
      }
    }
    if (shown.size() == kMaxGpus)
      notes_.push_back(fmt::format("Only the first {} GPUs have curves.", kMaxGpus));
  }

  void add_gpu(const GpuSummary& gpu, const std::vector<profile::GpuValues>& bins,
               std::size_t number) {
    using profile::GpuMetric;
    const bool is_own = !gpu.values[GpuMetric::MemoryUsed];
    notes_.push_back(
        profile::printable(fmt::format("GPU {} is {} on {}{}. {}", number, gpu.title(), gpu.host,
                                       is_own ? "" : ", as a whole device", gpu.device.note)));
    for (const GpuMetric metric :
         {is_own ? GpuMetric::OwnUtilization : GpuMetric::Utilization, GpuMetric::SmActive,
          is_own ? GpuMetric::OwnMemory : GpuMetric::MemoryUsed}) {
      if (!gpu.values[metric]) continue;
      std::vector<double> values;
      values.reserve(bins.size());
      for (const profile::GpuValues& bin : bins) values.push_back(bin[metric].value_or(-1));
      data_["gpuCurves"].push_back(
          {{"label", fmt::format("GPU {} {}", number,
                                 kGpuMetricNames.at(static_cast<std::size_t>(metric)).label)},
           {"isBytes", is_memory(metric)},
           {"values", values}});
    }
  }

  void note_merged_detail() {
    const std::size_t bins_in_slice =
        std::ranges::max_element(rows_, {}, &Row::bins_in_slice)->bins_in_slice;
    const double width = profile::in_seconds(shape_.width);
    notes_.push_back(fmt::format("The timeline is in bins of {:g} s.", width));
    if (bins_in_slice > 1)
      notes_.push_back(fmt::format(
          "Stacks are merged over up to {:g} s, so a shorter range takes a share of that.",
          width * static_cast<double>(std::min(bins_in_slice, shape_.bins))));
    if (std::ranges::any_of(rows_, &Row::has_merged_stacks))
      notes_.emplace_back("Each rank's rarest stacks count for their callers.");
    if (shape_.max_threads == 0)
      notes_.emplace_back("With this many ranks, threads have no rows; choose fewer with --rank.");
    if (std::ranges::max_element(rows_, {}, &Row::threads_left_out)->threads_left_out > 0)
      notes_.push_back(
          fmt::format("Only each rank's {} busiest threads have rows.", shape_.max_threads));
  }

  void add_others() {
    profile::StackTable& table = tables_.front();
    for_each_other(profiles_, [&](const CallTree& tree, const std::string& label) {
      StackMapper mapper(tree.stacks(), table, [](const profile::Frame& frame) { return frame; });
      std::map<StackId, double> sums;
      for (StackId node = 1; node < tree.size(); ++node) {
        if (!tree.self(node).empty())
          sums[place(mapper.copy(node, profile::kEmptyStack), table)] += tree.self(node).seconds;
      }
      data_["rows"].push_back(untimed_row_json(label, sums, shape_.bins));
    });
  }

  Profiles& profiles_;
  const std::string title_;
  TimelineBins::Shape shape_;
  std::vector<Row> rows_;
  std::map<std::string, std::size_t> row_by_path_;
  std::vector<profile::StackTable> tables_;  // By worker.
  CallTree tree_;
  std::vector<StackId> places_;  // By node of the report's tree.
  TaskNumbers task_numbers_;
  // Notes that tell the reader what the page has merged or left out.
  std::vector<std::string> notes_;
  Json data_;
};

}  // namespace

std::unique_ptr<ReportPage> make_report_page(Profiles& profiles, std::string title) {
  return std::make_unique<ReportPageBuilder>(profiles, std::move(title));
}

}  // namespace pysample::reporting
