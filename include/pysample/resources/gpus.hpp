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

// Reads NVIDIA GPUs through NVML, and older cards also through DCGM.
class NvidiaGpus {
 public:
  NvidiaGpus();
  ~NvidiaGpus();

  // Why there is no device; otherwise empty.
  [[nodiscard]] const std::string& problem() const;
  // Starts a round: each device is asked at most once in it, however many ranks share it.
  void begin_round();
  // Reads the devices on which NVML lists these processes. If NVML lists them on no device, as in a
  // container, this reads all devices that are in use.
  std::vector<profile::GpuReading> read(std::span<const pid_t> pids);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Reads Intel and AMD GPUs from the kernel's figures for each open descriptor. The kernel gives no
// figures for the whole device there.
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
