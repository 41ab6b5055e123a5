#include "pysample/analysis/mosaic.hpp"

#include <fmt/format.h>

#include <utility>

#include "pysample/analysis/stack_copier.hpp"

namespace pysample::analysis {
namespace {

using Cell = Mosaic::Cell;
using profile::Counter;

constexpr std::size_t kMaxFollowedThreads = 512;

void sum_equal(std::vector<Cell>& cells) {
  std::ranges::sort(cells, {}, [](const Cell& cell) { return pair_key(cell.slice, cell.stack); });
  std::size_t kept = 0;
  for (const Cell cell : cells) {
    if (kept > 0 && cells[kept - 1].slice == cell.slice && cells[kept - 1].stack == cell.stack) {
      cells[kept - 1].micros += cell.micros;
    } else {
      cells[kept++] = cell;
    }
  }
  cells.resize(kept);
}

// First at the cost of time, and then of the rarest stacks' inner frames.
void shrink(Mosaic& mosaic, std::size_t limit, const profile::Stacks& shared) {
  std::vector<Cell>& cells = mosaic.cells;
  for (sum_equal(cells); cells.size() > limit && mosaic.slices > 1; sum_equal(cells)) {
    mosaic.slices /= 2;
    for (Cell& cell : cells) cell.slice /= 2;
  }
  for (std::size_t before = 0; cells.size() > limit && cells.size() != before;) {
    before = cells.size();
    mosaic.has_merged_stacks = true;
    std::ranges::sort(cells, std::greater(), &Cell::micros);
    for (int step = 0; step < 4; ++step) {
      for (Cell& cell : std::span(cells).subspan(limit / 2)) {
        if (const auto parent = shared.nodes[cell.stack].parent) cell.stack = parent;
      }
    }
    sum_equal(cells);
  }
  cells.shrink_to_fit();
}

class Painter {
 public:
  Painter(const profile::RecordingReader& reader, const View& view, const Mosaic::Shape& shape)
      : reader_(reader),
        view_(view),
        shape_(shape),
        width_(shape.seconds / static_cast<double>(shape.bins)) {
    mosaic_.lead.bins.resize(shape.bins);
    mosaic_.slices = shape.bins;
    for (auto& curve : mosaic_.curves) curve.resize(shape.bins);
  }

  void add(const profile::Tick& tick, double time) {
    const double weight = profile::in_seconds(tick.weight);
    const Lead lead = MainThreads(reader_).lead_of(tick, classifier_);
    spread(time - weight, time, [&](std::size_t bin, double seconds) {
      mosaic_.lead.bins[bin][lead.activity] += seconds;
      if (lead.traits.tasks != profile::kEmptyStack)
        task_seconds_[{bin, lead.traits.tasks}] += seconds;
    });
    for (const profile::GpuReading& reading : tick.gpu_readings) {
      auto& bins = mosaic_.gpus.try_emplace(reading.device.uuid, shape_.bins).first->second;
      spread(std::max(gpus_read_at_, time - 1), time,
             [&](std::size_t at, double) { bins[at] = reading.values; });
    }
    if (!tick.gpu_readings.empty() || gpus_read_at_ == 0) gpus_read_at_ = time;
    const std::size_t bin = bin_at(time - weight / 2);
    if (bin != open_bin_) close_bin();
    open_bin_ = bin;
    for (const profile::Sample& sample : tick.samples) {
      if (!filter_.keeps(sample) || !view_.keeps(reader_.threads()[sample.thread])) continue;
      if (sample.stack >= open_.size()) open_.resize(reader_.stacks().nodes.size());
      if (open_[sample.stack] == 0) touched_.push_back(sample.stack);
      open_[sample.stack] += tick.weight.count();
      if (shape_.max_threads == 0 ||
          (lanes_.size() == kMaxFollowedThreads && !lanes_.contains(sample.thread)))
        continue;
      std::vector<Split>& bins = lanes_.try_emplace(sample.thread, shape_.bins).first->second;
      const Activity activity = classifier_.activity(sample);
      spread(time - weight, time,
             [&](std::size_t at, double seconds) { bins[at][activity] += seconds; });
    }
  }

  void take_readings(double time) {
    std::array<double, Mosaic::kCurveCount> now{};
    for (const auto& [usage, limits] : reader_.resources()) {
      now[Mosaic::kCpu] += usage.cpu_seconds();
      now[Mosaic::kIo] += usage(Counter::BytesRead) + usage(Counter::BytesWritten);
      if (usage(Counter::HasExited) == 0) now[Mosaic::kMemory] += usage.bytes(Counter::ResidentKiB);
    }
    // An idle process has no readings, so what it then does is recent.
    constexpr double kLongestStep = 0.5;
    const double from = std::max(read_at_.value_or(time), time - kLongestStep);
    for (const auto curve : {Mosaic::kCpu, Mosaic::kIo}) {
      spread(from, time, [&](std::size_t bin, double seconds) {
        mosaic_.curves[curve][bin] +=
            (now[curve] - read_[curve]) * seconds / (time - from) / width_;
      });
    }
    spread(read_at_.value_or(time), time, [&](std::size_t bin, double seconds) {
      mosaic_.curves[Mosaic::kMemory][bin] += read_[Mosaic::kMemory] * seconds / width_;
    });
    read_ = now;
    read_at_ = time;
  }

  Mosaic finish(const PlaceStack& place, const profile::Stacks& shared) {
    close_bin();
    for (Cell& cell : mosaic_.cells) cell.stack = place(cell.stack);
    shrink(mosaic_, shape_.max_cells, shared);
    std::vector<double> longest(shape_.bins, width_ / 10);
    for (const auto& [key, seconds] : task_seconds_) {
      mosaic_.tasks.resize(shape_.bins);
      if (seconds <= longest[key.first]) continue;
      longest[key.first] = seconds;
      mosaic_.tasks[key.first] =
          reader_.stacks().frames[reader_.stacks().nodes[key.second].frame].name;
    }
    if (lanes_.size() < 2) return std::move(mosaic_);
    std::vector<std::pair<double, profile::ThreadId>> busiest;
    for (const auto& [thread, bins] : lanes_) {
      Split sum;
      for (const Split& bin : bins) sum += bin;
      busiest.emplace_back(sum[Activity::Sleep] - sum.total(), thread);
    }
    std::ranges::sort(busiest);
    busiest.resize(std::min(busiest.size(), shape_.max_threads));
    std::ranges::sort(busiest, {}, [](const auto& entry) { return entry.second; });
    mosaic_.threads_left_out = lanes_.size() - busiest.size();
    for (const auto& [busy, id] : busiest) {
      const profile::Thread& thread = reader_.threads()[id];
      mosaic_.threads.push_back(
          {fmt::format("{} {}", thread.name, thread.tid), std::move(lanes_[id])});
    }
    return std::move(mosaic_);
  }

 private:
  [[nodiscard]] std::size_t bin_at(double time) const {
    return static_cast<std::size_t>(
        std::clamp((time - shape_.start) / width_, 0.0, static_cast<double>(shape_.bins - 1)));
  }

  template <typename Add>
  void spread(double from, double to, Add add) const {
    for (std::size_t bin = bin_at(from); bin <= bin_at(to); ++bin) {
      const double left = shape_.start + static_cast<double>(bin) * width_;
      const double seconds = std::min(to, left + width_) - std::max(from, left);
      if (seconds > 0) add(bin, seconds);
    }
  }

  void close_bin() {
    for (const profile::StackId stack : touched_) {
      mosaic_.cells.push_back(
          {static_cast<std::uint32_t>(open_bin_), stack, std::exchange(open_[stack], 0)});
    }
    touched_.clear();
  }

  const profile::RecordingReader& reader_;
  const View& view_;
  const Mosaic::Shape& shape_;
  double width_;
  Classifier classifier_{reader_.stacks()};
  SampleFilter filter_{reader_.stacks(), view_};
  Mosaic mosaic_;
  std::map<profile::ThreadId, std::vector<Split>> lanes_;
  std::map<std::pair<std::size_t, profile::StackId>, double> task_seconds_;
  std::size_t open_bin_ = 0;
  std::vector<std::uint64_t> open_;  // By stack.
  std::vector<profile::StackId> touched_;
  std::array<double, Mosaic::kCurveCount> read_{};
  std::optional<double> read_at_;
  double gpus_read_at_ = 0;
};

}  // namespace

Mosaic make_mosaic(profile::RecordingReader& reader, const Context& context, const View& view,
                   const Mosaic::Shape& shape, const PlaceStack& place,
                   const profile::Stacks& shared) {
  Painter painter(reader, view, shape);
  double now = 0;
  while (const auto tick = reader.next()) {
    now = profile::in_seconds(reader.header().start - context.origin + tick->time);
    if (tick->follows_readings) painter.take_readings(now - profile::in_seconds(tick->weight));
    if (!tick->samples.empty() && time_in_view(reader, *tick, context, view))
      painter.add(*tick, now);
  }
  painter.take_readings(now);
  return painter.finish(place, shared);
}

}  // namespace pysample::analysis
