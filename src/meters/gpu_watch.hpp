#pragma once

#include <map>
#include <thread>

#include "watch.hpp"

namespace pysample::meters {

// Polls the GPUs on a thread of its own, so that a driver that hangs holds up no other meter.
class GpuWatch {
 public:
  using Processes = std::map<RecordingId, std::vector<pid_t>>;

  // Without `at_once`, polling begins when a process opens a GPU.
  explicit GpuWatch(bool at_once);
  GpuWatch(const GpuWatch&) = delete;
  GpuWatch& operator=(const GpuWatch&) = delete;
  // Does not wait for a driver call that hangs.
  ~GpuWatch();

  void set_processes(Processes processes);
  // Moves the new readings to `batch`. If NVML is unusable, one call returns the reason.
  std::optional<std::string> collect(Batch& batch, TickNumber tick);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace pysample::meters
