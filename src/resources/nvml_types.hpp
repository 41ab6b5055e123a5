// The parts of NVML's interface that pysample uses. A test checks them against nvml.h.
#pragma once

#include <array>
#include <cstdint>

namespace pysample::resources::nvml {

enum Result {
  kSuccess = 0,
  kUnsupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kTooSmall = 7,
  kNoDriver = 9,
  kLost = 15
};

struct Utilization {
  std::uint32_t gpu, memory;
};
struct Memory {
  std::uint64_t total, free, used;
};
struct MemoryV2 {
  std::uint32_t version = 0x02000028;  // Version 2 in the top byte, and the struct's size.
  std::uint64_t total, reserved, free, used;
};
struct Process {
  std::uint32_t pid;
  std::uint64_t memory;  // All ones if unknown.
  std::uint32_t gpu_instance, compute_instance;
};
// What the early drivers of the R535 series write in the place of a Process.
struct LongProcess {
  Process process;
  std::uint64_t protected_memory;
};
struct ProcessUtilization {
  std::uint32_t pid;
  std::uint64_t timestamp;
  std::uint32_t sm, memory, encoder, decoder;
};
struct GpmSupport {
  std::uint32_t version = 1;
  std::uint32_t is_supported;
};
struct GpmMetric {
  std::uint32_t id;
  int result;
  double value;
  std::array<const char*, 3> names;
};
struct GpmRequest {
  std::uint32_t version = 1;
  std::uint32_t count;
  void* earlier;
  void* later;
  std::array<GpmMetric, 1024> metrics;  // The real array grows from version to version.
};

// In the order of profile::GpuValues::profiling.
inline constexpr std::array<std::uint32_t, 7> kGpmMetrics{2, 3, 5, 10, 11, 12, 13};

}  // namespace pysample::resources::nvml
