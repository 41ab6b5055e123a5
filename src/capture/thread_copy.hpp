#pragma once

#include <vector>

#include "pysample/capture/batch.hpp"
#include "pysample/capture/target.hpp"

namespace pysample::capture {

// What one reading of a thread has found, beside its native frames.
struct ThreadCopy {
  cpython::PythonStack python;
  NamedTasks::Stack named_tasks;
  RawMpiCall mpi_call;
  const profile::CalledName* called = nullptr;  // See RawStack.
  cpython::SeenOperation operation;

  // Equal for two copies that found the thread at one instruction, in the same calls and tasks.
  [[nodiscard]] std::uint64_t place() const;
};

// Adds the frames to `batch`, unless the recorder has that stack already. `stack` brings the flags
// that only the caller knows.
RawStack append_stack(Target& target, const ThreadCopy& copy, const native::NativeStack& native,
                      RawStack stack, Batch& batch);

}  // namespace pysample::capture
