// A GPU over a stretch of time.
#pragma once

#include <set>
#include <span>

#include "pysample/profile/gpu.hpp"

namespace pysample::analysis {

struct GpuMetricName {
  const char* key;  // As DCGM's field, where it has one.
  const char* label;
};
inline constexpr std::array<GpuMetricName, profile::kGpuMetricCount> kGpuMetricNames{
    {{"utilization", "utilisation"},
     {"sm_active", "SM active"},
     {"sm_occupancy", "SM occupancy"},
     {"pipe_tensor_active", "tensor"},
     {"dram_active", "DRAM"},
     {"pipe_fp64_active", "FP64"},
     {"pipe_fp32_active", "FP32"},
     {"pipe_fp16_active", "FP16"},
     {"power_w", "power"},
     {"memory_used_bytes", "memory"},
     {"memory_total_bytes", "total memory"},
     {"own_memory_bytes", "own memory"},
     {"own_utilization", "own utilisation"}}};

struct GpuSummary {
  profile::GpuDevice device;
  std::string host;
  double seconds = 0;
  profile::GpuValues values;  // The peaks of memory, and the means of the rest.
  std::vector<std::uint32_t> ranks;
  std::set<std::uint32_t> other_pids;

  void add(const profile::GpuReading& reading, double its_seconds);
  // Adds another rank's summary of the same device. Figures of the whole device count only once.
  void join(const GpuSummary& other);

  // Such as "NVIDIA H100 (GPU-5f2c91d0)".
  [[nodiscard]] std::string title() const;
  // The figure with its unit, or "n/a" if the figure is missing.
  [[nodiscard]] std::string text(profile::GpuMetric metric) const;

 private:
  std::array<double, profile::kGpuMetricCount> known_for_{};
};

bool is_memory(profile::GpuMetric metric);
// The percentage of time in which the device was busy, or else that of the program's own work on
// the device.
std::optional<double> busy_share(const profile::GpuValues& values);
// Joins `more` to the summary of the same device in `all`, or appends it if there is none.
void join_into(std::vector<GpuSummary>& all, const GpuSummary& more);

}  // namespace pysample::analysis
