#include "resource_tracker.hpp"

#include <utility>

namespace pysample::analysis {
namespace {

using profile::Counter;

// If the resident memory has lost and gained again this share of its growth, then it has
// temporaries. The lines that fill those are seen far more often than a line that keeps what it
// fills.
constexpr double kShareOfTemporaries = 0.1;
// The memory is growing at the end if one of the last few readings has raised its peak this much.
constexpr double kLeastRiseBytes = 1 << 20;
constexpr double kLastMomentsSeconds = 0.25;

// The kernel keeps the peak exactly, so that shows how fast and how steadily the memory grows. The
// lowest level depends on when the readings fall. It only has to show that the growth is kept, and
// is not that of ever larger temporaries.
double find_leak(std::span<const float> peak, std::span<const float> resident) {
  constexpr std::size_t kParts = 4;
  // From the second part to the last, even growth adds half of its total.
  constexpr double kLeastKeptShare = 0.2;
  const double growth = steady_growth(peak);
  if (growth == 0) return 0;
  const std::span levels = without_ends(resident);
  const double kept = lowest_in(levels, kParts - 1, kParts) - lowest_in(levels, 1, kParts);
  return kept > kLeastKeptShare * growth ? growth : 0;
}

}  // namespace

void ResourceTracker::charge(const std::vector<SiteId>& sites, double SiteCost::*cost,
                             double amount) {
  if (amount <= 0) return;
  for (const SiteId site : sites)
    summary_.costs[site].*cost += amount / static_cast<double>(sites.size());
}

// Memory that has grown is charged to the lines that were seen in malloc, memset and similar
// functions. If no sample has shown such a function for a while, as for objects that Python makes
// itself, the growth is charged to all the lines that ran. Slow growth is charged to no line if
// compiled code took most of the time, since that says nothing of who allocates.
void ResourceTracker::charge_growth(bool is_last) {
  constexpr double kLongestWaitForSample = 1;    // In seconds.
  constexpr double kFastBytesPerSecond = 300e6;  // At this rate, page faults are most of what runs.
  const bool is_slow = growth_ < kFastBytesPerSecond * running_seconds_;
  if (growth_ > 0 && filling_sites_.empty() && elapsed_ - growing_since_ < kLongestWaitForSample &&
      (is_slow || running_sites_.empty()) && !is_last)
    return;
  if (is_slow && native_seconds_ > running_seconds_ / 2) running_sites_.clear();
  summary_.grown_bytes += growth_;
  charge(filling_sites_.empty() ? running_sites_ : filling_sites_, &SiteCost::bytes_grown,
         std::exchange(growth_, 0));
  filling_sites_.clear();
  running_sites_.clear();
  running_seconds_ = native_seconds_ = 0;
  growing_since_ = elapsed_;
}

void ResourceTracker::follow_resident(double bytes) {
  const double rise = bytes - std::exchange(resident_, bytes);
  const double regained = std::clamp(rise, 0.0, fallen_);
  regained_ += regained;
  fallen_ += std::max(0.0, -rise) - regained;
  resident_curve_.set(after_startup_, bytes);
  peak_curve_.set(after_startup_, summary_.memory.without_files());
}

void ResourceTracker::charge_bytes(bool counts) {
  const std::vector<SiteId> readers = readers_.take(), writers = writers_.take();
  for (const UsageChanges::Change& change : changes_.update()) {
    if (!counts) continue;
    charge(readers, &SiteCost::bytes_read, change.bytes_read);
    charge(writers, &SiteCost::bytes_written, change.bytes_written);
  }
}

void ResourceTracker::add_time_on_cores() {
  if (!limits_.cores.empty()) runnable_by_cores_[limits_.cores] += std::exchange(runnable_, 0);
}

void ResourceTracker::take_readings(bool in_view) {
  const auto& resources = reader_.resources();
  summary_.processes.resize(resources.size());
  for (; before_.size() < resources.size(); before_.emplace_back()) {
    const auto id = static_cast<profile::ProcessId>(before_.size());
    latest_[reader_.processes()[id].pid] = live_.emplace_back(id);
  }

  PeakMemory& memory = summary_.memory;
  const double peak_before = memory.without_files();
  std::vector<std::uint32_t> cores;
  for (const profile::ProcessId id : live_) {
    const profile::Usage& now = resources[id].usage;
    const profile::Usage before = std::exchange(before_[id], now);
    const auto& own_cores = resources[id].limits.cores;
    if (live_.size() > 1) cores.insert(cores.end(), own_cores.begin(), own_cores.end());
    if (!in_view) continue;
    ProcessSummary& process = summary_.processes[id];
    for (const profile::CounterInfo& counter : profile::kCounters) {
      std::uint64_t& value = process.usage[counter.id];
      value = counter.is_total() ? value + now[counter.id] - before[counter.id] : now[counter.id];
    }
    process.most_threads = std::max(process.most_threads, process.usage[Counter::Threads]);
    memory.add(id, now, was_in_view_ ? before : profile::Usage());
  }
  was_in_view_ = in_view;
  // The kernel drops the pages of mapped files when it needs room, so their growth is no leak.
  const profile::ResidentMemory resident = memory.end_moment();
  if (peak_before > 0 && !was_starting_) growth_ += memory.without_files() - peak_before;
  if (memory.without_files() > peak_before + kLeastRiseBytes) peak_rose_at_ = elapsed_;
  if (resident.total() > 0) follow_resident(resident.total() - resident.file_bytes);
  charge_bytes(in_view && !was_starting_);
  charge_growth(false);
  was_starting_ = false;
  if (live_.empty()) return;

  std::ranges::sort(cores);
  cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  const auto& now = live_.size() > 1 ? cores : resources[live_.front()].limits.cores;
  if (now != limits_.cores) {
    add_time_on_cores();
    limits_.cores = now;
  }
  // After exec, the same pid goes on as a second process. The recording names the second process
  // before the last reading of the first, so the first is dropped only once the second has a
  // reading.
  std::erase_if(live_, [&](profile::ProcessId id) {
    const profile::ProcessId latest = latest_[reader_.processes()[id].pid];
    return resources[id].usage(Counter::HasExited) != 0 ||
           (latest != id && resources[latest].usage(Counter::Threads) != 0);
  });
}

void ResourceTracker::finish() {
  charge_growth(true);
  add_time_on_cores();
  const auto& resources = reader_.resources();
  for (std::size_t id = 0; id < resources.size(); ++id) {
    summary_.processes[id].limits = resources[id].limits;
    if (reader_.processes()[id].pid != reader_.processes().front().pid) continue;
    summary_.limits = resources[id].limits;
    summary_.has_exited = resources[id].usage(Counter::HasExited) != 0;
  }
  const auto longest = std::ranges::max_element(runnable_by_cores_, {},
                                                [](const auto& entry) { return entry.second; });
  if (longest != runnable_by_cores_.end()) summary_.limits.cores = longest->first;

  summary_.is_growing_at_end = elapsed_ - peak_rose_at_ < kLastMomentsSeconds;
  summary_.leaked_bytes =
      find_leak(peak_curve_.finish(after_startup_), resident_curve_.finish(after_startup_));
  if (regained_ > kShareOfTemporaries * summary_.grown_bytes) {
    for (SiteCost& cost : summary_.costs) cost.bytes_grown = 0;
  }
}

}  // namespace pysample::analysis
