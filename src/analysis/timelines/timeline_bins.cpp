#include "pysample/analysis/timeline_bins.hpp"

#include <fmt/format.h>

#include <utility>

#include "pysample/analysis/labels.hpp"
#include "pysample/profile/resident_memory.hpp"
#include "summary/usage_changes.hpp"
#include "trees/hotspot_shaper.hpp"

namespace pysample::analysis {
namespace {

using Cell = TimelineBins::Cell;
using profile::Counter;

// Each thread that is followed takes a lane of bins, and a program may start threads without end.
constexpr profile::ThreadId kMaxFollowedThreads = 256;
// In each round of shrinking, the rarest stacks lose this many of their innermost frames.
constexpr int kFramesCutAtOnce = 4;
// A bin shows a named task only if the task takes at least a tenth of it.
constexpr double kTaskShareDivisor = 10;
// A GPU reading covers at most this many seconds. GPUs are read more often than that, so the rest
// of a longer gap gets no figures.
constexpr double kLongestGpuReading = 1;
// An idle process has no readings. So what a reading shows after a long gap has happened since a
// sample first saw the process awake, or else within this many seconds.
constexpr double kLongestReading = 0.5;

void sum_equal(std::vector<Cell>& cells) {
  const auto key_of = [](const Cell& cell) {
    return std::tuple(pair_key(cell.slice, cell.stack), cell.lane, cell.activity, cell.waits,
                      cell.is_left_out);
  };
  std::ranges::sort(cells, {}, key_of);
  std::size_t kept = 0;
  for (const Cell cell : cells) {
    if (kept > 0 && key_of(cells[kept - 1]) == key_of(cell)) {
      cells[kept - 1].micros += cell.micros;
    } else {
      cells[kept++] = cell;
    }
  }
  cells.resize(kept);
}

// Leaves at most `limit` cells: first by making the slices longer, and then by cutting the inner
// frames off the rarest stacks.
void shrink(TimelineBins& binned, std::size_t bins, std::size_t limit,
            const profile::Stacks& shared) {
  std::vector<Cell>& cells = binned.cells;
  for (sum_equal(cells); cells.size() > limit && binned.bins_in_slice < bins; sum_equal(cells)) {
    binned.bins_in_slice *= 2;
    for (Cell& cell : cells) cell.slice /= 2;
  }
  for (std::size_t before = 0; cells.size() > limit && cells.size() != before;) {
    before = cells.size();
    binned.has_merged_stacks = true;
    std::ranges::sort(cells, std::greater(), &Cell::micros);
    for (int step = 0; step < kFramesCutAtOnce; ++step) {
      for (Cell& cell : std::span(cells).subspan(limit / 2)) {
        if (const auto parent = shared.nodes[cell.stack].parent) cell.stack = parent;
      }
    }
    sum_equal(cells);
  }
  cells.shrink_to_fit();
}

class TimelineBinner final : public Accumulator {
 public:
  TimelineBinner(Scan& scan, const TimelineBins::Shape& shape, SharedStacks shared,
                 std::function<void(TimelineBins)> receive)
      : scan_(scan),
        shape_(shape),
        shared_(std::move(shared)),
        receive_(std::move(receive)),
        width_(profile::in_seconds(shape.width)) {
    binned_.lead.bins.resize(shape.bins);
    for (auto& curve : binned_.curves) curve.resize(shape.bins);
  }

  void add_tick(const profile::Tick& tick, profile::Micros tick_time) override {
    if (tick.samples.empty()) return;
    const double time = profile::in_seconds(tick_time);
    const double weight = profile::in_seconds(tick.weight);
    const LeadSample& lead = scan_.lead();
    shape_.spread(time - weight, time, [&](std::size_t bin, double seconds) {
      binned_.lead.bins[bin][lead.activity] += seconds;
      if (lead.traits.tasks != profile::kEmptyStack)
        task_seconds_[{bin, lead.traits.tasks}] += seconds;
    });
    for (const profile::GpuReading& reading : tick.gpu_readings) {
      auto& bins = binned_.gpus.try_emplace(reading.device.uuid, shape_.bins).first->second;
      shape_.spread(std::max(gpus_read_at_, time - kLongestGpuReading), time,
                    [&](std::size_t at, double) { bins[at] = reading.values; });
    }
    if (!tick.gpu_readings.empty() || gpus_read_at_ == 0) gpus_read_at_ = time;
    const std::size_t bin = shape_.bin_at(tick_time);
    if (bin != open_bin_) close_bin();
    open_bin_ = bin;
    for (const HotspotShaper::ShapeId shape : shaper_.shapes_of(tick)) {
      if (shape >= open_.size()) open_.resize(shape + 1);
      if (open_[shape] == 0) touched_.push_back(shape);
      open_[shape] += tick.weight.count();
    }
    for (const profile::Sample& sample : tick.samples) {
      if (sample.state != profile::ThreadState::Sleeping)
        awake_since_.try_emplace(reader_.threads()[sample.thread].process, time - weight);
      if (!scan_.keeps(sample) || !scan_.view().keeps(reader_.threads()[sample.thread])) continue;
      if (shape_.max_threads == 0 || sample.thread >= kMaxFollowedThreads) continue;
      std::vector<Split>& bins = lanes_.try_emplace(sample.thread, shape_.bins).first->second;
      const Activity activity = activity_of(sample, scan_.classifier().traits(sample));
      shape_.spread(time - weight, time,
                    [&](std::size_t at, double seconds) { bins[at][activity] += seconds; });
    }
  }

  void add_readings(profile::Micros reading_time, bool /*is_in_view*/) override {
    const double time = profile::in_seconds(reading_time);
    // Each process is read at its own times.
    for (const UsageChanges::Change& change : changes_.update()) {
      // A record may only bring the memory up to date, and then says nothing of the other counters.
      if (change.cpu_seconds == 0 && change.bytes_read + change.bytes_written == 0) continue;
      const auto [entry, is_first] = read_at_by_process_.try_emplace(change.process, time);
      const double last = std::exchange(entry->second, time);
      const auto awake = awake_since_.extract(change.process);
      if (!read_at_) continue;
      const double from = std::max(is_first ? 0 : last,
                                   std::min(time - kLongestReading, awake ? awake.mapped() : time));
      shape_.spread(from, time, [&](std::size_t bin, double seconds) {
        const double share = seconds / (time - from) / width_;
        add_to_curves(change.process, TimelineBins::kCpu, bin, change.cpu_seconds * share);
        add_to_curves(change.process, TimelineBins::kIo, bin,
                      (change.bytes_read + change.bytes_written) * share);
      });
    }
    shape_.spread(read_at_.value_or(time), time, [&](std::size_t bin, double seconds) {
      binned_.curves[TimelineBins::kMemory][bin] += resident_ * seconds / width_;
      for (const auto& [process, bytes] : resident_by_process_)
        add_to_curves(process, TimelineBins::kMemory, bin, bytes * seconds / width_);
    });
    resident_ = profile::resident_bytes(reader_.resources());
    resident_by_process_.clear();
    for (profile::ProcessId id = 0;
         id < std::min<std::size_t>(reader_.resources().size(), kMaxFollowedThreads); ++id) {
      const profile::Usage& usage = reader_.resources()[id].usage;
      if (usage[Counter::HasExited] == 0)
        resident_by_process_.emplace_back(id, profile::resident_memory_of(usage).total());
    }
    read_at_ = time;
  }

  void finish() override {
    close_bin();
    if (lanes_.size() > 1) choose_threads();
    // Until here, each cell has a shape in place of its stack.
    std::erase_if(binned_.cells, [&](const Cell& cell) { return !shaper_.is_in_view(cell.stack); });
    std::vector<std::optional<profile::StackId>> stacks(open_.size());
    for (Cell& cell : binned_.cells) {
      std::optional<profile::StackId>& stack = stacks[cell.stack];
      if (!stack) stack = shared_.find(shaper_.add_to_table(cell.stack));
      cell.activity = shaper_.activity(cell.stack);
      cell.waits = shaper_.waits(cell.stack);
      cell.is_left_out = shaper_.is_left_out(cell.stack);
      if (const auto lane = lane_numbers_.find(shaper_.thread(cell.stack));
          lane != lane_numbers_.end())
        cell.lane = lane->second;
      cell.stack = *stack;
    }
    std::erase_if(binned_.cells,
                  [](const Cell& cell) { return cell.is_left_out && cell.lane == 0; });
    shrink(binned_, shape_.bins, shape_.max_cells, shared_.stacks);
    name_tasks();
    receive_(std::move(binned_));
  }

 private:
  void name_tasks() {
    std::vector<double> longest(shape_.bins, width_ / kTaskShareDivisor);
    for (const auto& [key, seconds] : task_seconds_) {
      binned_.tasks.resize(shape_.bins);
      if (seconds <= longest[key.first]) continue;
      longest[key.first] = seconds;
      binned_.tasks[key.first] =
          reader_.stacks().frames[reader_.stacks().nodes[key.second].frame].name;
    }
  }

  void choose_threads() {
    std::vector<std::pair<double, profile::ThreadId>> busiest;
    for (const auto& [thread, bins] : lanes_) {
      Split sum;
      for (const Split& bin : bins) sum += bin;
      busiest.emplace_back(sum[Activity::Sleep] - sum.total(), thread);
    }
    std::ranges::sort(busiest);
    busiest.resize(std::min(busiest.size(), shape_.max_threads));
    std::ranges::sort(busiest, {}, [this](const auto& entry) {
      return std::pair(reader_.threads()[entry.second].process, entry.second);
    });
    const std::size_t unfollowed =
        reader_.threads().size() -
        std::min<std::size_t>(reader_.threads().size(), kMaxFollowedThreads);
    binned_.threads_left_out = lanes_.size() + unfollowed - busiest.size();
    for (const auto& [busy, id] : busiest) {
      const profile::Thread& thread = reader_.threads()[id];
      binned_.threads.push_back(
          {fmt::format("{} {}", thread.name, thread.tid), std::move(lanes_[id]),
           reader_.processes().size() > 1 ? process_role(reader_.processes(), thread.process) : "",
           id});
      if (const std::string& name = binned_.threads.back().process; !name.empty())
        binned_.process_curves.try_emplace(name, process_curves_[thread.process]);
      lane_numbers_[id] = static_cast<std::uint16_t>(binned_.threads.size());
    }
  }

  // Adds to the curve of the whole recording, and to that of the process if it may get a lane.
  void add_to_curves(profile::ProcessId process, TimelineBins::Curve curve, std::size_t bin,
                     double amount) {
    if (curve != TimelineBins::kMemory) binned_.curves.at(curve)[bin] += amount;
    if (shape_.max_threads == 0 || process >= kMaxFollowedThreads) return;
    std::vector<double>& values = process_curves_[process].at(curve);
    values.resize(shape_.bins);
    values[bin] += amount;
  }

  void close_bin() {
    for (const HotspotShaper::ShapeId shape : touched_) {
      binned_.cells.push_back(
          {static_cast<std::uint32_t>(open_bin_), shape, std::exchange(open_[shape], 0)});
    }
    touched_.clear();
  }

  Scan& scan_;
  const profile::RecordingReader& reader_ = scan_.reader();
  const TimelineBins::Shape& shape_;
  SharedStacks shared_;
  std::function<void(TimelineBins)> receive_;
  double width_;  // Of a bin, in seconds.
  TimelineBins binned_;
  std::map<profile::ThreadId, std::vector<Split>> lanes_;
  std::map<profile::ThreadId, std::uint16_t> lane_numbers_;
  std::map<std::pair<std::size_t, profile::StackId>, double> task_seconds_;
  std::size_t open_bin_ = 0;
  HotspotShaper shaper_{scan_, shared_.scratch, true,
                        shape_.max_threads > 0 ? kMaxFollowedThreads : 0};
  std::vector<std::uint64_t> open_;  // By shape.
  std::vector<HotspotShaper::ShapeId> touched_;
  UsageChanges changes_{reader_};
  std::map<profile::ProcessId, double> read_at_by_process_, awake_since_;
  double resident_ = 0;
  std::vector<std::pair<profile::ProcessId, double>> resident_by_process_;
  std::map<profile::ProcessId, TimelineBins::Curves> process_curves_;
  std::optional<double> read_at_;
  double gpus_read_at_ = 0;
};

}  // namespace

std::unique_ptr<Accumulator> bin_timeline(Scan& scan, const TimelineBins::Shape& shape,
                                          SharedStacks shared,
                                          std::function<void(TimelineBins)> receive) {
  return std::make_unique<TimelineBinner>(scan, shape, std::move(shared), std::move(receive));
}

}  // namespace pysample::analysis
