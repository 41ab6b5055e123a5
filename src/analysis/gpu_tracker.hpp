#pragma once

#include "pysample/analysis/digest.hpp"

namespace pysample::analysis {

// Sums a recording's GPU readings, and charges each one's idle time to the lines that ran in it.
class GpuTracker {
 public:
  explicit GpuTracker(Digest& digest) : digest_(digest) {}

  void note(const Lead& lead, double weight) {
    if (!has_readings_) return;
    if (lead.activity == Activity::Startup) {
      startup_ += weight;
      return;
    }
    elapsed_ += weight;
    // While the CPU waits for the GPU, the GPU has work.
    if (lead.activity != Activity::Gpu) away_[lead.traits.site] += weight;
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
      digest_.gpus.clear();
      for (SiteCost& cost : digest_.costs) cost.gpu_idle = 0;
    }
    std::optional<double> busiest;
    for (const profile::GpuReading& reading : readings) {
      auto gpu = std::ranges::find(digest_.gpus, reading.device.uuid,
                                   [](const GpuSummary& known) { return known.device.uuid; });
      const bool is_blank = std::ranges::none_of(
          reading.values.values, [](const auto& value) { return value.has_value(); });
      if (is_blank && gpu != digest_.gpus.end()) gpu->device = reading.device;
      if ((knows_own_ && !is_own(reading)) || startup_ >= elapsed_) continue;
      if (gpu == digest_.gpus.end()) gpu = digest_.gpus.insert(gpu, new_summary());
      gpu->add(reading, elapsed_);
      busiest = std::max(busiest, busy_share(reading.values));
    }
    if (busiest) charge(elapsed_ * (1 - *busiest / 100));
    away_.clear();
    elapsed_ = startup_ = 0;
  }

 private:
  [[nodiscard]] GpuSummary new_summary() const {
    GpuSummary gpu;
    gpu.host = digest_.header.host;
    if (const auto rank = digest_.rank()) gpu.ranks = {*rank};
    return gpu;
  }

  // The driver averages over its own window, so a reading can be idler than its stretch was.
  void charge(double idle) {
    double away = 0;
    for (const auto& [site, seconds] : away_) away += seconds;
    for (const auto& [site, seconds] : away_)
      digest_.costs[site].gpu_idle += seconds * std::clamp(idle / std::max(away, 1e-9), 0.0, 1.0);
  }

  Digest& digest_;
  bool has_readings_ = false, knows_own_ = false;
  double elapsed_ = 0, startup_ = 0;  // Since the last reading, like what follows.
  std::map<SiteId, double> away_;
};

}  // namespace pysample::analysis
