#include "pysample/export/chrome_trace.hpp"

#include <fmt/format.h>

#include <utility>

#include "pysample/analysis/gpu.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/timelines.hpp"
#include "pysample/profile/resident_memory.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

using profile::Counter;
using profile::Micros;

class TraceWriter {
 public:
  explicit TraceWriter(const Sink& sink) : sink_(sink) {}

  // Ranks on different hosts can have the same pid, so the trace numbers its processes from 1.
  void begin_process(const std::string& name) {
    ++pid_;
    has_track_ = has_main_thread_ = false;
    pending_name_ = name;
  }

  // Named tasks get a track of their own, where they do not cut the functions' slices.
  void add_thread(const std::string& name, const analysis::Timeline& timeline) {
    add_track(name, timeline, false);
    const auto has_task = [this](const analysis::Span& span) {
      return !path_of(span.stack, true).empty();
    };
    if (std::ranges::count(table.stacks().frames, profile::FrameKind::Task, &profile::Frame::kind) >
            0 &&
        std::ranges::any_of(timeline.spans, has_task)) {
      add_track("tasks of " + name, timeline, true);
    }
  }

  void add_track(const std::string& name, const analysis::Timeline& timeline,
                 bool of_tasks = false) {
    name_process();
    // Perfetto takes the thread whose id is the pid for the main one, and needs unique ids.
    const bool is_main = timeline.is_main && !of_tasks && !std::exchange(has_main_thread_, true);
    tid_ = is_main ? pid_ : ++last_tid_;
    event(fmt::format(R"("ph":"M","name":"thread_name","tid":{},"args":{{"name":{}}})", tid_,
                      profile::json_string(name)));
    std::vector<profile::FrameId> open;
    Micros now = timeline.start;
    const auto move_to = [&](const std::vector<profile::FrameId>& path) {
      const auto common =
          static_cast<std::size_t>(std::ranges::mismatch(open, path).in1 - open.begin());
      for (; open.size() > common; open.pop_back()) slice('E', open.back(), now);
      while (open.size() < path.size()) slice('B', open.emplace_back(path[open.size()]), now);
    };
    for (const analysis::Span& span : timeline.spans) {
      if (span.gap > Micros{}) move_to({});
      now += span.gap;
      move_to(path_of(span.stack, of_tasks));
      now += span.length;
    }
    move_to({});
  }

  void add_counter(Micros time, std::string_view name, double value) {
    counters_.push_back(fmt::format(R"("ph":"C","name":{},"ts":{},"args":{{"value":{:.3f}}})",
                                    profile::json_string(name), time.count(), value));
  }
  // Writes the counters, unless the process has no track for them to go with.
  void end_process() {
    for (const std::string& counter : std::exchange(counters_, {})) {
      if (has_track_) event(counter);
    }
  }

  bool finish() {
    if (has_begun_) sink_("\n]}\n");
    return has_begun_;
  }

  profile::StackTable table;

 private:
  [[nodiscard]] std::vector<profile::FrameId> path_of(profile::StackId stack, bool of_tasks) const {
    auto path = table.stacks().outermost_first(stack);
    std::erase_if(path, [&](profile::FrameId id) {
      return (table.stacks().frames[id].kind == profile::FrameKind::Task) != of_tasks;
    });
    return path;
  }

  void event(std::string_view fields) {
    sink_(std::exchange(has_begun_, true) ? ",\n"
                                          : "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n");
    sink_(fmt::format(R"({{"pid":{},{}}})", pid_, fields));
  }

  void name_process() {
    if (std::exchange(has_track_, true)) return;
    event(fmt::format(R"("ph":"M","name":"process_name","args":{{"name":{}}})",
                      profile::json_string(pending_name_)));
    event(fmt::format(R"("ph":"M","name":"process_sort_index","args":{{"sort_index":{}}})", pid_));
  }

  void slice(char phase, profile::FrameId id, Micros time) {
    while (names_.size() <= id) {
      const profile::Frame& frame = table.stacks().frames[names_.size()];
      names_.push_back(fmt::format(R"("name":{},"cat":"{}")",
                                   profile::json_string(frame.kind == profile::FrameKind::Task
                                                            ? frame.name
                                                            : analysis::short_label(frame)),
                                   analysis::kind_name(frame.kind)));
    }
    event(fmt::format(R"("tid":{},"ph":"{}","ts":{},{})", tid_, phase, time.count(), names_[id]));
  }

  const Sink& sink_;
  bool has_begun_ = false, has_track_ = false, has_main_thread_ = false;
  int pid_ = 0, tid_ = 0;
  int last_tid_ = 1'000'000;  // Above any number of processes.
  std::string pending_name_;
  std::vector<std::string> names_, counters_;
};

// Several ranks may use one GPU. The figures of the whole device are shown only with the first rank
// that uses it.
class GpuCounters {
 public:
  explicit GpuCounters(TraceWriter& writer) : writer_(writer) {}

  void add(const profile::GpuReading& reading, const std::string& host, const std::string& label,
           Micros time) {
    // "GPU-" and the first eight digits of the UUID.
    constexpr std::size_t kUuidLength = 12;
    const bool is_first =
        first_users_.try_emplace({host, reading.device.uuid}, label).first->second == label;
    for (std::size_t index = 0; index < profile::kGpuMetricCount; ++index) {
      const auto metric = static_cast<profile::GpuMetric>(index);
      const auto& value = reading.values[metric];
      const bool is_own = metric >= profile::GpuMetric::OwnMemory;
      if (!value || (!is_own && !is_first) || metric == profile::GpuMetric::MemoryTotal) continue;
      const char* unit = analysis::is_memory(metric)           ? "MiB"
                         : metric == profile::GpuMetric::Power ? "W"
                                                               : "%";
      writer_.add_counter(time,
                          fmt::format("{} {} ({}{})", reading.device.uuid.substr(0, kUuidLength),
                                      analysis::kGpuMetricNames.at(index).label, unit,
                                      is_own ? "" : ", whole device"),
                          analysis::is_memory(metric) ? *value / (1 << 20) : *value);
    }
  }

 private:
  TraceWriter& writer_;
  std::map<std::pair<std::string, std::string>, std::string> first_users_;
};

// Writes the counters of one recording, with totals turned into rates.
class CounterTracks final : public analysis::Accumulator {
 public:
  CounterTracks(const analysis::Scan& scan, TraceWriter& writer, GpuCounters& gpus)
      : scan_(scan), writer_(writer), gpus_(gpus) {}

  void add_tick(const profile::Tick& tick, Micros time) override {
    end_ = time;
    if (tick.follows_readings) add_usage(time - tick.weight);
    for (const auto& reading : tick.gpu_readings)
      gpus_.add(reading, scan_.reader().header().host, scan_.context().label, time - tick.weight);
  }

  // A process that does not run has no readings, and a viewer would go on showing the last rates.
  void finish() override {
    constexpr std::chrono::milliseconds kLongestGap{500};
    if (before_ && end_ - before_->time > kLongestGap) add_rates(before_->time, 0, 0, 0);
    writer_.end_process();
  }

 private:
  void add_usage(Micros time) {
    Totals now{time};
    for (const auto& [usage, limits] : scan_.reader().resources()) {
      now.cpu += usage.cpu_seconds();
      now.read += usage(Counter::BytesRead);
      now.written += usage(Counter::BytesWritten);
    }
    writer_.add_counter(time, "memory (MiB)",
                        profile::resident_bytes(scan_.reader().resources()) / kMebibyte);
    const std::optional<Totals> then = std::exchange(before_, now);
    if (!then || time <= then->time) return;
    const double seconds = profile::in_seconds(time - then->time);
    add_rates(then->time, (now.cpu - then->cpu) / seconds, (now.read - then->read) / seconds,
              (now.written - then->written) / seconds);
  }

  static constexpr double kMebibyte = 1 << 20;

  struct Totals {
    Micros time{};
    double cpu = 0, read = 0, written = 0;
  };

  void add_rates(Micros time, double cpu, double read, double written) {
    writer_.add_counter(time, "CPU (%)", 100 * cpu);
    writer_.add_counter(time, "read (MiB/s)", read / kMebibyte);
    writer_.add_counter(time, "written (MiB/s)", written / kMebibyte);
  }

  const analysis::Scan& scan_;
  TraceWriter& writer_;
  GpuCounters& gpus_;
  std::optional<Totals> before_;
  Micros end_{};
};

}  // namespace

bool write_chrome_trace(analysis::Profiles& profiles, const Sink& sink) {
  TraceWriter writer(sink);
  GpuCounters gpus(writer);
  analysis::View with_tasks = profiles.view();
  with_tasks.by_task = true;
  analysis::scan_in_order(profiles, [&](analysis::Scan& scan) {
    writer.begin_process(
        fmt::format("{} on {}", scan.context().label, scan.reader().header().host));
    scan.add(analysis::collect_timelines(scan, with_tasks, writer.table,
                                         [&writer](const analysis::Timeline& timeline) {
                                           writer.add_thread(timeline.thread, timeline);
                                         }));
    scan.add(std::make_unique<CounterTracks>(scan, writer, gpus));
  });
  analysis::for_each_other(profiles, [&](const analysis::CallTree& tree, const std::string& label) {
    writer.begin_process(label);
    writer.add_track(tree.estimated ? "estimated from caller edges" : "not in time order",
                     {.spans = analysis::spans_of(tree, writer.table), .is_main = true});
  });
  return writer.finish();
}

}  // namespace pysample::exporting
