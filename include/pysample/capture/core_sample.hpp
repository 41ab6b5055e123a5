// One sample of every thread in a core file.
#pragma once

#include "pysample/capture/target.hpp"
#include "pysample/os/core_address_space.hpp"

namespace pysample::capture {

struct CoreTarget {
  std::shared_ptr<Target> target;
  os::CoreAddressSpace* space = nullptr;  // The target owns it.
  std::vector<std::string> environment;
  // If set, the target has no interpreter, and only its native stacks can be read.
  std::optional<cpython::NoRuntime> no_python;
};

// Throws os::CoreError.
CoreTarget open_core(const std::string& path);

// A batch with one tick, in which the main thread comes first.
Batch sample_core(const CoreTarget& core, const Options& options, RecordingId recording,
                  Clock::time_point time);

}  // namespace pysample::capture
