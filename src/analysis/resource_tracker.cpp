#include "resource_tracker.hpp"

#include <utility>

namespace pysample::analysis {
namespace {

using profile::Counter;

// The curve of resident memory only has to show whether it grows all through the run.
constexpr std::size_t kCurvePoints = 32;
// Two readings that are kept for that curve are at least the elapsed time divided by this apart.
constexpr std::size_t kMaxKeptPoints = 1024;

}  // namespace

void ResourceTracker::charge(const std::vector<SiteId>& sites, double SiteCost::*cost,
                             double amount) {
  if (amount <= 0) return;
  for (const SiteId site : sites)
    summary_.costs[site].*cost += amount / static_cast<double>(sites.size());
}

// Memory that has grown is charged to the lines that were seen in malloc, memset and similar
// functions. If no sample has shown such a function for a while, as for objects that Python makes
// itself, the growth is charged to all the lines that ran.
void ResourceTracker::charge_growth(bool is_last) {
  constexpr double kLongestWaitForSample = 1;    // In seconds.
  constexpr double kFastBytesPerSecond = 300e6;  // At this rate, page faults are most of what runs.
  const bool is_slow = growth_ < kFastBytesPerSecond * (elapsed_ - growing_since_);
  if (growth_ > 0 && filling_sites_.empty() && elapsed_ - growing_since_ < kLongestWaitForSample &&
      is_slow && !is_last)
    return;
  charge(filling_sites_.empty() ? running_sites_ : filling_sites_, &SiteCost::bytes_grown,
         std::exchange(growth_, 0));
  filling_sites_.clear();
  running_sites_.clear();
  growing_since_ = elapsed_;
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

  double resident = 0;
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
    resident += now.bytes(Counter::ResidentKiB);
    summary_.peak_bytes =
        std::max({summary_.peak_bytes, resident, now.bytes(Counter::PeakResidentKiB)});
    if (before(Counter::PeakResidentKiB) > 0 && !was_starting_) {
      growth_ += now.bytes(Counter::PeakResidentKiB) - before.bytes(Counter::PeakResidentKiB);
    }
  }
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
  if (resident > 0 && (resident_.empty() || elapsed_ >= resident_.back().first + resident_step_)) {
    resident_.emplace_back(elapsed_, resident);
    resident_step_ = elapsed_ / kMaxKeptPoints;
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

  auto point = resident_.begin();
  for (std::size_t step = 1; step <= kCurvePoints && !resident_.empty(); ++step) {
    while (point + 1 != resident_.end() &&
           point[1].first <= elapsed_ * static_cast<double>(step) / kCurvePoints)
      ++point;
    summary_.resident.push_back(point->second);
  }
}

}  // namespace pysample::analysis
