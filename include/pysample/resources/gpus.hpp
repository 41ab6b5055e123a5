// The GPUs that some processes use. Any call may take long, or hang with the driver.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <set>
#include <span>

#include "pysample/profile/gpu.hpp"

namespace pysample::resources {

struct OpenGpus {
  bool nvidia = false;
  std::vector<std::pair<pid_t, std::string>> drm;  // Descriptors.
};

bool host_has_gpu();
OpenGpus find_open_gpus(std::span<const pid_t> pids);

// NVIDIA's, through NVML, and for older cards also DCGM.
class NvidiaGpus {
 public:
  NvidiaGpus();
  ~NvidiaGpus();

  // Why there is no device; otherwise empty.
  [[nodiscard]] const std::string& problem() const;
  // Starts a round: each device is asked at most once in it, however many ranks share it.
  void begin_round();
  // The devices that NVML lists these processes on. If it lists them on none, as in a container,
  // all that are in use.
  std::vector<profile::GpuReading> read(std::span<const pid_t> pids);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Intel's and AMD's, from what the kernel tells of each descriptor. It knows no device-wide figure.
class DrmGpus {
 public:
  // Takes the texts of /proc/PID/fdinfo/FD.
  std::vector<profile::GpuReading> read(std::span<const std::string> descriptors,
                                        std::chrono::nanoseconds now);

 private:
  struct Engine {
    double busy = 0, elapsed = 0;
  };
  std::map<std::array<std::string, 3>, Engine> engines_;  // By device, client and name.
};

}  // namespace pysample::resources
