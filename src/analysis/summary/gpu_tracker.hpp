#pragma once

#include "pysample/analysis/rank_summary.hpp"

namespace pysample::analysis {

// Sums a recording's GPU readings. The idle time in each reading is charged to the lines that ran
// since the reading before.
class GpuTracker {
 public:
  explicit GpuTracker(RankSummary& summary) : summary_(summary) {}

  void note(const LeadSample& lead, double weight) {
    if (!has_readings_) return;
    if (lead.activity == Activity::Startup) {
      startup_ += weight;
      return;
    }
    elapsed_ += weight;
    // While the CPU waits for the GPU, the GPU has work.
    if (lead.activity != Activity::Gpu) seconds_outside_gpu_[lead.traits.site] += weight;
  }

  void add(std::span<const profile::GpuReading> readings) {
    has_readings_ = true;
    const auto is_own = [](const profile::GpuReading& reading) {
      return reading.values[profile::GpuMetric::OwnMemory] ||
             reading.values[profile::GpuMetric::OwnUtilization];
    };
    // Until the program is seen on a device, the readings are of whichever ones are in use.
    if (!knows_own_ && std::ranges::any_of(readings, is_own)) {
      knows_own_ = true;
      summary_.gpus.clear();
      for (SiteCost& cost : summary_.costs) cost.gpu_idle = 0;
    }
    std::optional<double> busiest;
    for (const profile::GpuReading& reading : readings) {
      auto gpu = std::ranges::find(summary_.gpus, reading.device.uuid,
                                   [](const GpuSummary& known) { return known.device.uuid; });
      const bool is_blank = std::ranges::none_of(
          reading.values.values, [](const auto& value) { return value.has_value(); });
      if (is_blank && gpu != summary_.gpus.end()) gpu->device = reading.device;
      if ((knows_own_ && !is_own(reading)) || startup_ >= elapsed_) continue;
      if (gpu == summary_.gpus.end()) gpu = summary_.gpus.insert(gpu, new_summary());
      gpu->add(reading, elapsed_);
      busiest = std::max(busiest, busy_share(reading.values));
    }
    if (busiest) charge(elapsed_ * (1 - *busiest / 100));
    seconds_outside_gpu_.clear();
    elapsed_ = startup_ = 0;
  }

 private:
  [[nodiscard]] GpuSummary new_summary() const {
    GpuSummary gpu;
    gpu.host = summary_.header.host;
    if (const auto rank = summary_.rank()) gpu.ranks = {*rank};
    return gpu;
  }

  // The driver averages over a window of its own, so it can report more idle time than the CPU
  // spent outside GPU calls since the last reading.
  void charge(double idle) {
    double outside = 0;
    for (const auto& [site, seconds] : seconds_outside_gpu_) outside += seconds;
    for (const auto& [site, seconds] : seconds_outside_gpu_)
      summary_.costs[site].gpu_idle +=
          seconds * std::clamp(idle / std::max(outside, 1e-9), 0.0, 1.0);
  }

  RankSummary& summary_;
  bool has_readings_ = false, knows_own_ = false;
  // These times, and `seconds_outside_gpu_`, count from the last reading.
  double elapsed_ = 0, startup_ = 0;
  std::map<SiteId, double> seconds_outside_gpu_;
};

}  // namespace pysample::analysis
