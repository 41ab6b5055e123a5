// What a recording holds about GPUs.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace pysample::profile {

// The order is part of the file format. Shares are in percent, sizes in bytes and power in watts.
enum class GpuMetric : std::uint8_t {
  // These are of the whole device.
  Utilization,  // The time in which any kernel ran.
  SmActive,
  SmOccupancy,
  TensorActive,
  DramActive,
  Fp64Active,
  Fp32Active,
  Fp16Active,
  Power,
  MemoryUsed,
  MemoryTotal,
  // These are of the recording's processes.
  OwnMemory,
  OwnUtilization,
};
inline constexpr auto kGpuMetricCount = static_cast<std::size_t>(GpuMetric::OwnUtilization) + 1;
// The number of metrics from SmActive to Fp16Active. Their order is that of DCGM's fields, from
// field 1002 on.
inline constexpr std::size_t kProfilingMetricCount = 7;

// A figure that could not be had is empty, and never 0.
struct GpuValues {
  std::array<std::optional<double>, kGpuMetricCount> values;

  std::optional<double>& operator[](GpuMetric metric) {
    return values[static_cast<std::size_t>(metric)];
  }
  const std::optional<double>& operator[](GpuMetric metric) const {
    return values[static_cast<std::size_t>(metric)];
  }
  std::optional<double>& profiling(std::size_t index) {
    return values[static_cast<std::size_t>(GpuMetric::SmActive) + index];
  }
};

struct GpuDevice {
  std::string uuid;  // For a DRM device, its PCI address.
  std::string name;
  std::string note;  // What is missing, and why.
  bool operator==(const GpuDevice&) const = default;
};

// The figures of one GPU, over the time since its previous reading.
struct GpuReading {
  GpuDevice device;
  GpuValues values;
  std::vector<std::uint32_t> other_pids;
};

}  // namespace pysample::profile
