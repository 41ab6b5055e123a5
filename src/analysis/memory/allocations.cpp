#include "pysample/analysis/allocations.hpp"

#include <numeric>

#include "hidden_blocks.hpp"
#include "level_curve.hpp"
#include "pysample/analysis/stack_mapper.hpp"

namespace pysample::analysis {
namespace {

using profile::Allocated;
using profile::Counter;
using profile::Micros;
using profile::ProcessId;
using profile::StackId;

// This bounds the memory that the stacks of all of one recording's processes take.
constexpr std::size_t kMaxProcessStacks = 4'000'000;
constexpr std::size_t kMaxOwnAllocators = 16;  // Of one process.

// The times at which a line came to hold more than ever.
struct Rises {
  double first = 0, last = 0;
  std::size_t count = 0;

  void add(double seconds) {
    if (count++ == 0) first = seconds;
    last = seconds;
  }

  // Whether a pause from the last rise until `end` is too short to tell that the growth is over.
  [[nodiscard]] bool may_go_on_at(double end) const {
    constexpr double kShortPause = 0.25, kLongPause = 2;  // In seconds.
    const double usual_gap = count > 1 ? (last - first) / static_cast<double>(count - 1) : 0;
    return end - last <= std::max(2 * usual_gap, std::clamp(last - first, kShortPause, kLongPause));
  }
};

// Memory that several processes add to. A process has an exact peak, but what they hold together is
// known only at the readings.
struct Held {
  std::uint64_t now = 0, most = 0;

  void note() { most = std::max(most, now); }
};

class AllocationTally final : public Accumulator {
 public:
  using Receiver = std::function<void(const StackAllocations&, RankAllocations)>;

  AllocationTally(Scan& scan, Receiver receive) : scan_(scan), receive_(std::move(receive)) {}

  void add_tick(const profile::Tick& tick, Micros time) override {
    note_time(time);
    if (!reader_.header().samples_allocations) return;
    for (const profile::Sample& sample : tick.samples)
      ++estimates_[reader_.threads()[sample.thread].process].samples[sample.stack];
  }

  void add_readings(Micros time, bool is_in_view) override {
    if (scan_.view().to && time >= *scan_.view().to) return;
    note_time(time);
    std::vector<profile::AllocationReading> readings(reader_.allocation_readings().begin(),
                                                     reader_.allocation_readings().end());
    for (profile::AllocationReading& reading : readings) {
      add_estimates(reading);
      add(reading, is_in_view);
    }
    note_held(readings);
    std::erase_if(live_, [&](ProcessId id) {
      const bool has_ended = reader_.resources()[id].usage(Counter::HasExited) != 0;
      if (has_ended) end_process(id);
      return has_ended;
    });
  }

  void finish() override {
    if (processes_.empty()) return;
    const StackAllocations stacks = sum_over_processes();
    RankAllocations rank{is_complete_, sum_by_line(stacks), held_.most,
                         steady_growth(curve_.finish(seconds_)) > 0};
    for (const auto& [id, own] : processes_) {
      std::uint64_t peak = 0;
      for (const auto& [stack, allocated] : own) peak += allocated.peak_bytes;
      rank.peak_bytes = std::max(rank.peak_bytes, peak);
    }
    receive_(stacks, std::move(rank));
  }

  [[nodiscard]] std::size_t stack_count() const { return stack_count_; }
  std::map<Site, Allocated> lines_so_far() {
    std::map<Site, Allocated> lines;
    for (const auto& [stack, allocated] : sum_over_processes())
      lines[line_of(stack).site] += allocated;
    return lines;
  }

 private:
  struct Line {
    Site site;
    std::uint64_t level = 0;  // Without imports, and of the processes that live.
    LevelCurve curve;
    std::uint64_t highest = 0;
    LevelCurve highest_curve;
    Rises rises;
    Held held;  // With imports.
    std::uint64_t estimated_peak = 0;
  };
  // For the libraries of one process that have allocators of their own.
  struct Estimates {
    std::uint64_t counted_bytes = 0;           // Those that it holds by the layer's counts.
    std::map<StackId, std::uint32_t> samples;  // Since its last reading.
    std::map<std::string, HiddenBlocks> libraries;
  };
  struct Event {
    ProcessId process;
    bool is_end;
  };

  void note_time(Micros time) {
    if (!start_) start_ = time;
    seconds_ = profile::in_seconds(time - *start_);
  }

  Line& line_of(StackId stack) {
    const SiteId id = scan_.classifier().traits(stack).site;
    if (id >= line_by_site_.size()) line_by_site_.resize(id + 1);
    if (line_by_site_[id] == nullptr) {
      const Site& site = scan_.classifier().sites()[id];
      const Site place{site.function, site.file, site.line};
      line_by_site_[id] = &lines_.try_emplace(place, Line{place}).first->second;
    }
    return *line_by_site_[id];
  }

  // The changes of one reading are of one moment, so the curves must not see a part of them.
  void change_levels(const auto& changes, bool adds) {
    for (const auto& [stack, change] : changes) {
      const std::uint64_t bytes = adds ? change.live_bytes : 0 - change.live_bytes;
      Line& line = line_of(stack);
      held_.now += bytes;
      line.held.now += bytes;
      if (!scan_.classifier().traits(stack).in_startup) line.level += bytes;
    }
    for (const auto& [stack, change] : changes) {
      Line& line = line_of(stack);
      if (line.level > line.highest) line.rises.add(seconds_);
      line.curve.set(seconds_, static_cast<double>(line.level));
      line.highest = std::max(line.highest, line.level);
      line.highest_curve.set(seconds_, static_cast<double>(line.highest));
    }
  }

  // Call this once all readings of a moment have been added.
  void note_held(const std::vector<profile::AllocationReading>& readings) {
    held_.note();
    curve_.set(seconds_, static_cast<double>(held_.now));
    for (const profile::AllocationReading& reading : readings) {
      for (const auto& [stack, change] : reading.changes) line_of(stack).held.note();
    }
  }

  void add_estimates(profile::AllocationReading& reading) {
    auto& [counted_bytes, samples, libraries] = estimates_[reading.process];
    for (const auto& [stack, change] : reading.changes) counted_bytes += change.live_bytes;
    for (const auto& [name, bytes] : reading.own_allocators) {
      if (libraries.size() < kMaxOwnAllocators) libraries.try_emplace(name, name);
    }
    for (auto& [name, blocks] : libraries) {
      for (const auto& [stack, count] : samples) blocks.add_sample(reader_.stacks(), stack, count);
      if (reading.own_allocators.contains(name))
        blocks.add_reading(reading.own_allocators.at(name));
      for (const auto& [stack, change] : blocks.take_changes(counted_bytes)) {
        reading.changes.emplace_back(stack, change);
        line_of(stack).estimated_peak += change.peak_bytes;
      }
    }
    samples.clear();
  }

  void add(const profile::AllocationReading& reading, bool is_in_view) {
    is_complete_ = is_complete_ && reading.is_complete && stack_count_ < kMaxProcessStacks;
    if (stack_count_ >= kMaxProcessStacks) return;
    const auto [entry, is_new] = processes_.try_emplace(reading.process);
    if (is_new) begin_process(reading.process);
    StackAllocations& stacks = entry->second;
    stack_count_ -= stacks.size();
    for (auto [stack, change] : reading.changes) {
      if (!is_in_view) change.allocated_bytes = change.allocated_blocks = 0;
      stacks[stack] += change;
    }
    stack_count_ += stacks.size();
    if (std::ranges::count(live_, reading.process) > 0) change_levels(reading.changes, true);
  }

  // After exec, the same pid goes on as a later process.
  void begin_process(ProcessId id) {
    const auto [latest, is_first] = latest_.try_emplace(reader_.processes()[id].pid, id);
    if (!is_first && std::erase(live_, latest->second) > 0) end_process(latest->second);
    latest->second = id;
    live_.push_back(id);
    events_.push_back({id, false});
  }

  // What the first process holds at its end stays on the curves, since the run ends there.
  void end_process(ProcessId id) {
    events_.push_back({id, true});
    estimates_.erase(id);
    const std::uint32_t pid = reader_.processes()[id].pid;
    const bool ends_run = pid == reader_.processes().front().pid &&
                          reader_.resources()[id].usage(Counter::HasExited) != 0;
    if (!ends_run) change_levels(processes_.at(id), false);
  }

  // The processes that lived when a line's `figure`, summed over the living, was largest. The
  // figure of each is to be multiplied by `share`, since they did not all hold it at one moment.
  struct Overlap {
    std::size_t event = 0;
    std::uint64_t sum = 0, largest_sum = 0, largest_own = 0;
    double share = 1;
  };

  std::map<const Line*, Overlap> find_overlaps(profile::AllocatedFigure figure) {
    std::map<const Line*, Overlap> overlaps;
    for (std::size_t event = 0; event < events_.size(); ++event) {
      std::map<const Line*, std::uint64_t> own;
      for (const auto& [stack, allocated] : processes_.at(events_[event].process))
        own[&line_of(stack)] += allocated.*figure;
      for (const auto& [line, bytes] : own) {
        Overlap& overlap = overlaps[line];
        overlap.sum += events_[event].is_end ? 0 - bytes : bytes;
        overlap.largest_own = std::max(overlap.largest_own, bytes);
        if (overlap.sum > overlap.largest_sum)
          std::tie(overlap.largest_sum, overlap.event) = std::pair(overlap.sum, event);
      }
    }
    for (auto& [line, overlap] : overlaps) {
      const std::uint64_t at_once = std::max(overlap.largest_own, line->held.most);
      if (at_once < overlap.largest_sum)
        overlap.share = static_cast<double>(at_once) / static_cast<double>(overlap.largest_sum);
    }
    return overlaps;
  }

  StackAllocations sum_over_processes() {
    const auto at_peak = find_overlaps(&Allocated::peak_bytes);
    const auto at_end = find_overlaps(&Allocated::live_bytes);
    std::map<ProcessId, std::size_t> ends;
    for (std::size_t event = 0; event < events_.size(); ++event)
      ends[events_[event].process] = events_[event].is_end ? event : events_.size();

    StackAllocations result;
    FocusMarks focus(reader_.stacks(), scan_.view());
    for (std::size_t event = 0; event < events_.size(); ++event) {
      const ProcessId process = events_[event].process;
      if (events_[event].is_end) continue;
      const auto part = [&](const Overlap& overlap, std::uint64_t amount) -> std::uint64_t {
        if (overlap.event < event || overlap.event >= ends.at(process)) return 0;
        return overlap.share == 1
                   ? amount
                   : static_cast<std::uint64_t>(overlap.share * static_cast<double>(amount));
      };
      for (const auto& [stack, own] : processes_.at(process)) {
        if (!focus.includes(stack)) continue;
        const Line* line = &line_of(stack);
        result[stack] += {.peak_bytes = part(at_peak.at(line), own.peak_bytes),
                          .live_bytes = part(at_end.at(line), own.live_bytes),
                          .allocated_bytes = own.allocated_bytes,
                          .live_blocks = part(at_end.at(line), own.live_blocks),
                          .allocated_blocks = own.allocated_blocks};
      }
    }
    return result;
  }

  std::vector<LineAllocations> sum_by_line(const StackAllocations& stacks) {
    struct Sums {
      Allocated all, imports;
    };
    std::map<Site, Sums> by_line;
    for (const auto& [stack, allocated] : stacks) {
      Sums& sums = by_line[line_of(stack).site];
      sums.all += allocated;
      if (scan_.classifier().traits(stack).in_startup) sums.imports += allocated;
    }
    std::vector<LineAllocations> rows;
    for (const auto& [site, sums] : by_line) {
      if (sums.all == Allocated()) continue;
      rows.push_back({.site = site,
                      .sum = sums.all,
                      .is_import = sums.imports.peak_bytes > sums.all.peak_bytes / 2,
                      .is_estimated = lines_.at(site).estimated_peak > sums.all.peak_bytes / 10});
      add_trends(lines_.at(site), rows.back());
    }
    std::ranges::stable_sort(rows, std::greater(), [](const LineAllocations& row) {
      return std::pair(row.sum.peak_bytes, row.sum.allocated_bytes);
    });
    return rows;
  }

  void add_trends(Line& line, LineAllocations& row) const {
    const std::vector<float> curve = line.curve.finish(seconds_);
    const std::span since_first(std::ranges::find_if(curve, [](float level) { return level > 0; }),
                                curve.end());
    if (2 * since_first.size() >= curve.size()) row.leaked_bytes = steady_growth(since_first);
    const std::vector<float> highest = line.highest_curve.finish(seconds_);
    row.may_still_grow = line.rises.may_go_on_at(seconds_);
    row.late_growth_bytes = static_cast<double>(line.level) - highest[highest.size() * 3 / 4];
    row.mean_bytes =
        std::accumulate(curve.begin(), curve.end(), 0.0) / static_cast<double>(curve.size());
  }

  Scan& scan_;
  const profile::RecordingReader& reader_ = scan_.reader();
  Receiver receive_;
  std::optional<Micros> start_;
  double seconds_ = 0;
  bool is_complete_ = true;
  std::map<ProcessId, StackAllocations> processes_;
  std::size_t stack_count_ = 0;
  std::map<ProcessId, Estimates> estimates_;
  std::vector<ProcessId> live_;
  std::map<std::uint32_t, ProcessId> latest_;  // By pid.
  std::vector<Event> events_;
  std::map<Site, Line> lines_;
  std::vector<Line*> line_by_site_;
  Held held_;  // By all lines.
  LevelCurve curve_;
};

class AllocationFollower final : public Accumulator {
 public:
  AllocationFollower(Scan& scan, std::function<std::size_t(Micros)> bin_of, std::size_t bins,
                     std::size_t most, std::function<void(AllocationHistory)> receive)
      : tally_(scan, {}),
        bin_of_(std::move(bin_of)),
        bins_(bins),
        most_(most),
        receive_(std::move(receive)) {}

  void add_tick(const profile::Tick& tick, Micros time) override { tally_.add_tick(tick, time); }
  void add_readings(Micros time, bool is_in_view) override {
    // All entries together may visit this many stacks.
    constexpr std::size_t kMostVisits = 4'000'000;
    const std::size_t entries =
        std::clamp<std::size_t>(kMostVisits / (tally_.stack_count() + 1), 1, most_);
    const std::size_t bin = bin_of_(time), apart = (bins_ + entries - 1) / entries;
    if (latest_ && bin / apart != *latest_ / apart) finish();
    tally_.add_readings(time, is_in_view);
    latest_ = bin;
  }
  void finish() override {
    if (latest_) receive_({*latest_, tally_.lines_so_far()});
  }

 private:
  AllocationTally tally_;
  std::function<std::size_t(Micros)> bin_of_;
  std::size_t bins_, most_;
  std::function<void(AllocationHistory)> receive_;
  std::optional<std::size_t> latest_;  // The bin of the latest readings.
};

}  // namespace

std::unique_ptr<Accumulator> follow_allocations(Scan& scan,
                                                std::function<std::size_t(Micros)> bin_of,
                                                std::size_t bins, std::size_t most,
                                                std::function<void(AllocationHistory)> receive) {
  return std::make_unique<AllocationFollower>(scan, std::move(bin_of), bins,
                                              std::max<std::size_t>(most, 1), std::move(receive));
}

Allocated RankAllocations::total() const {
  Allocated sum;
  for (const LineAllocations& line : lines) sum += line.sum;
  return sum;
}

std::vector<const LineAllocations*> RankAllocations::largest_lines(std::size_t count) const {
  const Allocated whole = total();
  std::vector<const LineAllocations*> chosen;
  chosen.reserve(lines.size());
  for (const LineAllocations& line : lines) chosen.push_back(&line);
  std::ranges::stable_sort(chosen, std::greater(), [&](const LineAllocations* line) {
    const auto share = [&](profile::AllocatedFigure figure) {
      return static_cast<double>(line->sum.*figure) / (static_cast<double>(whole.*figure) + 1);
    };
    return std::max({share(&Allocated::peak_bytes), share(&Allocated::live_bytes),
                     share(&Allocated::allocated_bytes)});
  });
  chosen.resize(std::min(chosen.size(), count));
  std::ranges::sort(chosen);
  return chosen;
}

std::unique_ptr<Accumulator> tally_allocations(Scan& scan, AllocationTally::Receiver receive) {
  return std::make_unique<AllocationTally>(scan, std::move(receive));
}

CallTree read_allocation_tree(Profiles& profiles, profile::AllocatedFigure figure) {
  CallTree tree;
  tree.is_in_bytes = true;
  scan_in_order(profiles, [&](Scan& scan) {
    scan.add(tally_allocations(scan, [&](const StackAllocations& stacks, const RankAllocations&) {
      StackMapper mapper(scan.reader().stacks(), tree.table(), scan.view());
      const StackId root =
          scan.view().by_rank ? tree.table().push(profile::kEmptyStack,
                                                  tree.table().intern(marker(scan.context().label)))
                              : profile::kEmptyStack;
      for (const auto& [stack, allocated] : stacks) {
        if (const std::uint64_t bytes = allocated.*figure)
          tree.add(mapper.copy(stack, root), {static_cast<double>(bytes), bytes});
      }
    }));
  });
  return tree;
}

}  // namespace pysample::analysis
