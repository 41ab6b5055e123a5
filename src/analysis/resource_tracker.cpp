#include "resource_tracker.hpp"

#include <utility>

namespace pysample::analysis {
namespace {

using profile::Counter;

constexpr std::size_t kCurvePoints = 32;
constexpr std::size_t kMaxKeptPoints = 1024;

}  // namespace

void ResourceTracker::charge(const std::vector<SiteId>& sites, double SiteCost::*cost,
                             double amount) {
  if (amount <= 0) return;
  for (const SiteId site : sites)
    digest_.costs[site].*cost += amount / static_cast<double>(sites.size());
}

// Filling new pages takes time, so growth waits a while for a sample that meets it. Objects that
// Python makes itself show no such frames, and are charged to whatever ran.
void ResourceTracker::charge_growth(bool is_last) {
  constexpr double kPatience = 1;
  constexpr double kBytesPerSecond = 300e6;  // At this rate, page faults are most of what runs.
  const bool is_slow = growth_ < kBytesPerSecond * (elapsed_ - growing_since_);
  if (growth_ > 0 && filling_sites_.empty() && elapsed_ - growing_since_ < kPatience && is_slow &&
      !is_last)
    return;
  charge(filling_sites_.empty() ? running_sites_ : filling_sites_, &SiteCost::bytes_grown,
         std::exchange(growth_, 0));
  filling_sites_.clear();
  running_sites_.clear();
  growing_since_ = elapsed_;
}

void ResourceTracker::settle_limits() {
  if (!limits_.cores.empty()) runnable_by_cores_[limits_.cores] += std::exchange(runnable_, 0);
}

void ResourceTracker::take_readings(bool in_view) {
  const auto& resources = reader_.resources();
  digest_.processes.resize(resources.size());
  for (; before_.size() < resources.size(); before_.emplace_back()) {
    const auto id = static_cast<profile::ProcessId>(before_.size());
    latest_[reader_.processes()[id].pid] = live_.emplace_back(id);
  }

  double resident = 0;
  double read = 0;
  double written = 0;
  std::vector<std::uint32_t> cores;
  for (const profile::ProcessId id : live_) {
    const profile::Usage& now = resources[id].usage;
    const profile::Usage before = std::exchange(before_[id], now);
    const auto& own_cores = resources[id].limits.cores;
    if (live_.size() > 1) cores.insert(cores.end(), own_cores.begin(), own_cores.end());
    if (!in_view) continue;
    ProcessDigest& process = digest_.processes[id];
    for (std::size_t i = 0; i < profile::kCounterCount; ++i) {
      process.usage.values[i] = i < profile::kFirstLevel
                                    ? process.usage.values[i] + now.values[i] - before.values[i]
                                    : now.values[i];
    }
    process.most_threads = std::max(process.most_threads, process.usage[Counter::Threads]);
    resident += now.bytes(Counter::ResidentKiB);
    read += now(Counter::BytesRead) - before(Counter::BytesRead);
    written += now(Counter::BytesWritten) - before(Counter::BytesWritten);
    digest_.peak_bytes =
        std::max({digest_.peak_bytes, resident, now.bytes(Counter::PeakResidentKiB)});
    if (before(Counter::PeakResidentKiB) > 0 && !was_starting_) {
      growth_ += now.bytes(Counter::PeakResidentKiB) - before.bytes(Counter::PeakResidentKiB);
    }
  }
  if (!was_starting_) {
    charge(io_sites_, &SiteCost::bytes_read, read);
    charge(io_sites_, &SiteCost::bytes_written, written);
  }
  charge_growth(false);
  io_sites_.clear();
  was_starting_ = false;
  if (live_.empty()) return;

  std::ranges::sort(cores);
  cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  const auto& now = live_.size() > 1 ? cores : resources[live_.front()].limits.cores;
  if (now != limits_.cores) {
    settle_limits();
    limits_.cores = now;
  }
  if (resident > 0 && (resident_.empty() || elapsed_ >= resident_.back().first + resident_step_)) {
    resident_.emplace_back(elapsed_, resident);
    resident_step_ = elapsed_ / kMaxKeptPoints;
  }
  // After exec, the same pid goes on as another process. That one is announced before the last
  // reading of this one, but its own readings come after.
  std::erase_if(live_, [&](profile::ProcessId id) {
    const profile::ProcessId latest = latest_[reader_.processes()[id].pid];
    return resources[id].usage(Counter::HasExited) != 0 ||
           (latest != id && resources[latest].usage(Counter::Threads) != 0);
  });
}

void ResourceTracker::finish() {
  charge_growth(true);
  settle_limits();
  const auto& resources = reader_.resources();
  for (std::size_t id = 0; id < resources.size(); ++id) {
    digest_.processes[id].limits = resources[id].limits;
    if (reader_.processes()[id].pid != reader_.processes().front().pid) continue;
    digest_.limits = resources[id].limits;
    digest_.has_exited = resources[id].usage(Counter::HasExited) != 0;
  }
  const auto longest = std::ranges::max_element(runnable_by_cores_, {},
                                                [](const auto& entry) { return entry.second; });
  if (longest != runnable_by_cores_.end()) digest_.limits.cores = longest->first;

  auto point = resident_.begin();
  for (std::size_t step = 1; step <= kCurvePoints && !resident_.empty(); ++step) {
    while (point + 1 != resident_.end() &&
           point[1].first <= elapsed_ * static_cast<double>(step) / kCurvePoints)
      ++point;
    digest_.resident.push_back(point->second);
  }
}

}  // namespace pysample::analysis
