#include <fmt/ranges.h>
#include <sys/stat.h>

#include <bit>
#include <boost/beast/core/detail/base64.hpp>
#include <fstream>

#include "html_page.hpp"
#include "page_model_js.hpp"
#include "page_report_js.hpp"
#include "page_source_js.hpp"
#include "page_tables_js.hpp"
#include "page_timeline_js.hpp"
#include "pysample/analysis/mosaic.hpp"
#include "pysample/analysis/stack_copier.hpp"
#include "pysample/analysis/wording.hpp"
#include "pysample/formats/html.hpp"
#include "pysample/profile/leb128.hpp"

namespace pysample::formats {
namespace {

using namespace analysis;
using profile::StackId;

// Together these keep a page under 20 MB.
constexpr std::size_t kMaxBins = 512;
constexpr std::size_t kMaxLaneBins = 300'000;
constexpr std::size_t kMaxCells = 900'000;
constexpr std::size_t kMaxTasks = 1000;
constexpr std::size_t kMaxGpus = 8;
constexpr std::size_t kMaxRanksWithGpus = 128;
constexpr std::size_t kMaxNodes = 50'000;
constexpr std::size_t kMaxSourceBytes = 2'000'000;

// Unsigned LEB128, in base64.
class Numbers {
 public:
  void add(std::uint64_t value) { profile::append_leb128(bytes_, value); }
  void add_rounded(double value) {
    add(static_cast<std::uint64_t>(std::clamp(value + 0.5, 0.0, 1e15)));
  }
  [[nodiscard]] std::string text() const {
    namespace base64 = boost::beast::detail::base64;
    std::string encoded(base64::encoded_size(bytes_.size()), '\0');
    base64::encode(encoded.data(), bytes_.data(), bytes_.size());
    return encoded;
  }

 private:
  std::string bytes_;
};

// Each bin's share of each activity, in 127ths.
std::string lane_text(const Mosaic::Lane& lane, double bin_seconds) {
  Numbers numbers;
  for (const Split& bin : lane.bins) {
    for (const double seconds : bin.seconds) numbers.add_rounded(127 * seconds / bin_seconds);
  }
  return numbers.text();
}

std::string cells_text(const std::vector<Mosaic::Cell>& cells) {
  Numbers numbers;
  for (const Mosaic::Cell& cell : cells) {
    for (const std::uint64_t number :
         {std::uint64_t{cell.slice}, std::uint64_t{cell.stack}, cell.micros})
      numbers.add(number);
  }
  return numbers.text();
}

Json row_json(const Digest& digest, std::size_t job, const Mosaic& mosaic,
              const Mosaic::Shape& shape) {
  const double bin_seconds = shape.seconds / static_cast<double>(shape.bins);
  Json row{{"label", printable(digest.label)},
           {"rank", or_null(digest.rank())},
           {"job", job},
           {"lane", lane_text(mosaic.lead, bin_seconds)},
           {"threads", Json::array()},
           {"curves", Json::array()},
           {"slices", mosaic.slices},
           {"cells", cells_text(mosaic.cells)}};
  for (const Mosaic::Lane& lane : mosaic.threads)
    row["threads"].push_back(
        {{"label", printable(lane.name)}, {"lane", lane_text(lane, bin_seconds)}});
  constexpr std::array kUnits{0.01, 1048576.0, 1024.0};
  for (std::size_t curve = 0; curve < Mosaic::kCurveCount; ++curve) {
    Numbers numbers;
    for (const double value : mosaic.curves.at(curve))
      numbers.add_rounded(value / kUnits.at(curve));
    row["curves"].push_back(numbers.text());
  }
  return row;
}

class PageData {
 public:
  PageData(Inputs& inputs, const Report& report) : inputs_(inputs), report_(report) {
    const double whole = report.tree.totals()[profile::kEmptyStack].seconds;
    tree_ = simplified(report.tree, 0, &places_);
    for (double least = whole * 1e-6; tree_.size() > kMaxNodes && least < whole; least *= 2) {
      tree_ = simplified(report.tree, least, &places_);
      merged_ = {fmt::format("Calls of under {} count for their callers.",
                             least < 0.01 ? "0.01 s" : seconds_text(least))};
    }
  }

  Json make(const std::string& title, bool with_sources) {
    data_ = {{"title", printable(title)},
             {"estimated", tree_.estimated},
             {"rows", Json::array()},
             {"stacks", stacks_json(tree_.stacks())}};
    for (const char* key : {"summary", "findings", "activities", "functions", "functionOf", "sites",
                            "siteOf", "tasks", "gpuCurves"})
      data_[key] = Json::array();
    for (const ActivityName& name : kActivityNames)
      data_["activities"].push_back({{"key", name.key}, {"label", name.label}});
    for (const auto& [name, seconds] : task_rows(report_.jobs)) {
      if (task_numbers_.size() == kMaxTasks) break;
      data_["tasks"].push_back({{"name", printable(name)}, {"seconds", seconds}});
      task_numbers_.emplace(name, task_numbers_.size() + 1);
    }
    add_recordings();
    add_others();
    add_names();
    add_findings();
    data_["sources"] = Json::object();
    if (with_sources) add_sources();
    if (inputs_.view().filters_samples() || !inputs_.view().native)
      merged_.emplace_back("View options narrow every tab, MPI's too, but not the findings.");
    data_["merged"] = merged_;
    return std::move(data_);
  }

 private:
  [[nodiscard]] Mosaic::Shape choose_shape(std::size_t rows) const {
    Mosaic::Shape shape{.start = INFINITY};
    double end = 0, interval = 1e-6;
    for (const Job& job : report_.jobs) {
      for (const Digest& rank : job.ranks) {
        shape.start = std::min(shape.start, rank.start);
        end = std::max(end, rank.end);
        interval = std::max(interval, rank.interval());
      }
    }
    shape.seconds = std::max(end - shape.start, 1e-6);
    const auto samples = static_cast<std::size_t>(std::min(shape.seconds / interval, 1e6));
    shape.bins = std::bit_floor(
        std::clamp<std::size_t>(std::min(kMaxLaneBins / rows, 2 * samples), 1, kMaxBins));
    shape.max_cells = std::max<std::size_t>(kMaxCells / rows, 16);
    shape.max_threads = std::min<std::size_t>(kMaxLaneBins / rows / shape.bins, 32);
    if (shape.max_threads < 2) shape.max_threads = 0;
    return shape;
  }

  // `table` is a copy of the report's. A file that has grown since brings stacks that it lacks.
  [[nodiscard]] StackId place(StackId node, const profile::StackTable& table) const {
    while (node >= places_.size()) node = table.stacks().nodes[node].parent;
    return places_[node];
  }

  void add_recordings() {
    std::map<std::string, std::tuple<std::size_t, std::size_t, const Digest*>> by_path;
    for (const Job& job : report_.jobs) {
      for (const Digest& rank : job.ranks) by_path[rank.path] = {by_path.size(), job.index, &rank};
      data_["summary"].push_back(
          printable(fmt::format("{} · {} · real {}, user {}, system {}",
                                fmt::join(job.ranks.front().processes.front().process.command, " "),
                                counted(job.ranks.size(), job.has_launcher() ? "rank" : "program"),
                                seconds_text(job.real_seconds()),
                                seconds_text(job.total(profile::Counter::UserTime) / 1e6),
                                seconds_text(job.total(profile::Counter::SystemTime) / 1e6))));
    }
    const Mosaic::Shape shape =
        by_path.empty() ? Mosaic::Shape{.seconds = 1} : choose_shape(by_path.size());
    data_.update({{"start", shape.start}, {"seconds", shape.seconds}, {"bins", shape.bins}});
    std::vector<profile::StackTable> tables(inputs_.worker_count(), CallTree(report_.tree).table());
    std::vector<Json> rows(by_path.size());
    std::vector<Mosaic> kept(by_path.size());
    inputs_.read_recordings(
        [&](profile::RecordingReader& reader, const Context& context, std::size_t file,
            std::size_t worker) {
          const auto [index, job, digest] = by_path.at(inputs_.files()[file].path);
          profile::StackTable& table = tables[worker];
          StackCopier copier(reader.stacks(), table, inputs_.view());
          const auto place_stack = [&](StackId stack) {
            return place(copier.copy(stack, profile::kEmptyStack), table);
          };
          const Mosaic mosaic =
              make_mosaic(reader, context, inputs_.view(), shape, place_stack, tree_.stacks());
          rows[index] = row_json(*digest, job, mosaic, shape);
          Numbers tasks;
          for (const std::string& name : mosaic.tasks)
            tasks.add(task_numbers_.contains(name) ? task_numbers_.at(name) : 0);
          rows[index]["tasks"] = tasks.text();
          kept[index] = {.threads_left_out = mosaic.threads_left_out,
                         .slices = mosaic.slices,
                         .has_merged_stacks = mosaic.has_merged_stacks};
          if (index < kMaxRanksWithGpus) kept[index].gpus = mosaic.gpus;
        },
        [&](std::size_t file) { return by_path.contains(inputs_.files()[file].path); });
    for (Json& row : rows) {
      if (!row.is_null()) data_["rows"].push_back(std::move(row));
    }
    if (!kept.empty()) note_losses(shape, kept);
    std::set<std::pair<std::string, std::string>> shown;
    for (const auto& [path, entry] : by_path) {
      const auto& [index, job, digest] = entry;
      for (const GpuSummary& gpu : digest->gpus) {
        const auto bins = kept[index].gpus.find(gpu.device.uuid);
        if (bins != kept[index].gpus.end() && shown.size() < kMaxGpus &&
            shown.emplace(gpu.host, gpu.device.uuid).second)
          add_gpu(gpu, bins->second, shown.size() - 1);
      }
    }
    if (shown.size() == kMaxGpus)
      merged_.push_back(fmt::format("Only the first {} GPUs have curves.", kMaxGpus));
  }

  void add_gpu(const GpuSummary& gpu, const std::vector<profile::GpuValues>& bins,
               std::size_t number) {
    using profile::GpuMetric;
    const bool is_own = !gpu.values[GpuMetric::MemoryUsed];
    merged_.push_back(
        printable(fmt::format("GPU {} is {} on {}{}. {}", number, gpu.title(), gpu.host,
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

  void note_losses(const Mosaic::Shape& shape, const std::vector<Mosaic>& mosaics) {
    const std::size_t slices = std::ranges::min(mosaics, {}, &Mosaic::slices).slices;
    merged_.push_back(fmt::format("The timeline is in bins of {:.3g} s.",
                                  shape.seconds / static_cast<double>(shape.bins)));
    if (slices < shape.bins)
      merged_.push_back(fmt::format(
          "Stacks are merged over up to {:.3g} s, so a shorter range takes a share of that.",
          shape.seconds / static_cast<double>(slices)));
    if (std::ranges::any_of(mosaics, &Mosaic::has_merged_stacks))
      merged_.emplace_back("Each rank's rarest stacks count for their callers.");
    if (shape.max_threads == 0)
      merged_.emplace_back("With this many ranks, threads have no rows; choose fewer with --rank.");
    if (std::ranges::max(mosaics, {}, &Mosaic::threads_left_out).threads_left_out > 0)
      merged_.push_back(
          fmt::format("Only each rank's {} busiest threads have rows.", shape.max_threads));
  }

  void add_others() {
    profile::StackTable table = CallTree(report_.tree).table();
    inputs_.for_each({}, [&](const CallTree& tree, const std::string& label) {
      StackCopier copier(tree.stacks(), table, [](const profile::Frame& frame) { return frame; });
      std::map<StackId, double> sums;
      for (StackId node = 1; node < tree.size(); ++node) {
        if (!tree.self(node).empty())
          sums[place(copier.copy(node, profile::kEmptyStack), table)] += tree.self(node).seconds;
      }
      std::vector<Mosaic::Cell> cells;
      cells.reserve(sums.size());
      for (const auto& [stack, seconds] : sums)
        cells.push_back({0, stack, static_cast<std::uint64_t>(std::round(seconds * 1e6))});
      data_["rows"].push_back({{"label", printable(label)},
                               {"rank", nullptr},
                               {"job", -1},
                               {"lane", ""},
                               {"threads", Json::array()},
                               {"curves", Json::array()},
                               {"slices", 1},
                               {"cells", cells_text(cells)}});
    });
  }

  void add_names() {
    std::map<FunctionKey, std::size_t> ids;
    for (const FunctionKey& key : function_keys(tree_.stacks().frames)) {
      const auto [entry, is_new] = ids.try_emplace(key, ids.size());
      if (is_new)
        data_["functions"].push_back({{"label", printable(short_label(key))},
                                      {"file", valid_utf8(key.file)},
                                      {"line", key.line}});
      data_["functionOf"].push_back(entry->second);
    }
    Classifier classifier(tree_.stacks());
    for (StackId node = 0; node < tree_.size(); ++node)
      data_["siteOf"].push_back(classifier.traits(node).site);
    for (const Site& site : classifier.sites()) {
      data_["sites"].push_back({{"label", printable(site.name())},
                                {"file", valid_utf8(site.file)},
                                {"line", site.line},
                                {"call", printable(site.call)}});
    }
  }

  void add_findings() {
    for (const Finding& finding : report_.findings) {
      data_["findings"].push_back({{"kind", finding.kind},
                                   {"message", printable(finding.message)},
                                   {"remedy", printable(finding.remedy)},
                                   {"seconds", finding.seconds},
                                   {"ranks", finding.ranks},
                                   {"jobs", finding.jobs},
                                   {"file", valid_utf8(finding.site.file)},
                                   {"line", finding.site.line}});
    }
  }

  // The user's own files first, then those whose lines have the most time.
  void add_sources() {
    struct Importance {
      bool is_users = false;
      double own = 0, total = 0;
      auto operator<=>(const Importance&) const = default;
    };
    std::map<std::string, Importance> files;
    const std::vector<Weight> totals = tree_.totals();
    Classifier classifier(tree_.stacks());
    for (StackId node = 1; node < tree_.size(); ++node) {
      const profile::Frame& frame = tree_.frame(node);
      if (frame.kind == profile::FrameKind::Python && !frame.file.starts_with('<')) {
        Importance& file = files[frame.file];
        file.is_users = is_user_code(frame);
        file.total = std::max(file.total, totals[node].seconds);
      }
      const SiteId site = classifier.traits(node).site;
      if (const auto file = files.find(classifier.sites()[site].file); file != files.end())
        file->second.own += tree_.self(node).seconds;
    }
    std::vector<std::pair<std::string, Importance>> order(files.begin(), files.end());
    std::ranges::stable_sort(order, std::greater(), [](const auto& file) { return file.second; });
    std::size_t room = kMaxSourceBytes;
    for (const auto& [file, rank] : order) {
      if (rank.is_users || rank.total > 0.005 * totals[profile::kEmptyStack].seconds)
        data_["sources"][valid_utf8(file)] = source_json(file, room);
    }
  }

  Json source_json(const std::string& path, std::size_t& room) const {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
      return {{"note", "This file was missing when the page was made."}};
    if (static_cast<std::size_t>(status.st_size) > room)
      return {{"note", "This file was left out, to keep the page small."}};
    std::string text(status.st_size, '\0');
    if (!std::ifstream(path, std::ios::binary).read(text.data(), status.st_size))
      return {{"note", "This file could not be read when the page was made."}};
    room -= text.size();
    return {{"text", valid_utf8(text)}, {"note", doubt_about(path, status)}};
  }

  [[nodiscard]] const char* doubt_about(const std::string& path, const struct stat& status) const {
    const auto is_after_run = [&](const timespec& time) {
      return std::ranges::any_of(inputs_.files(), [&](const ProfileFile& file) {
        struct stat own {};
        if (!file.is_recording())
          return ::stat(file.path.c_str(), &own) == 0 && time.tv_sec > own.st_mtime;
        return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) >
               file.header.start;
      });
    };
    if (is_after_run(status.st_mtim))
      return "This file has changed since the run, so its lines may not match.";
    if (is_after_run(status.st_ctim))
      return "This file was moved or copied here after the run, so its lines may not match.";
    return path.starts_with('/') ? ""
                                 : "The profile names no folder for this file. This is the one "
                                   "from where the page was made.";
  }

  Inputs& inputs_;
  const Report& report_;
  CallTree tree_;
  std::vector<StackId> places_;                      // By node of the report's tree.
  std::map<std::string, std::size_t> task_numbers_;  // From 1.
  std::vector<std::string> merged_;
  Json data_;
};

}  // namespace

std::string report_html(Inputs& inputs, const Report& report, const std::string& title,
                        bool with_sources) {
  using namespace assets;
  return html_page(title, PageData(inputs, report).make(title, with_sources),
                   {kPageModelJs, kPageTimelineJs, kPageTablesJs, kPageSourceJs, kPageReportJs});
}

}  // namespace pysample::formats
