#pragma once

#include <unordered_map>

#include "pysample/capture/mpi_layer.hpp"
#include "pysample/cpython/mpi4py_reader.hpp"

namespace pysample::capture {

class Target;

// The MPI call that a sample is in, from both of its sources.
struct RawMpiCall {
  cpython::Mpi4pyCall operands;
  cpython::PollingLoop loop;
  // Null unless the layer has published a call. In a polling loop, that call may have ended.
  const MpiLayer* layer = nullptr;
  MpiCurrentCall published{};
  // It differs between two samples of a thread only if the thread has begun an MPI call in between.
  // It is 0 if that cannot be told.
  std::uint64_t identity = 0;

  [[nodiscard]] bool empty() const {
    return layer == nullptr && operands.method == nullptr && loop.method == nullptr;
  }
  [[nodiscard]] bool is_in_layer() const {
    return layer != nullptr && published.stamp % kMpiStampStep != kMpiOutside;
  }
};

// Reads the MPI calls of one process's threads.
class MpiCallReader {
 public:
  explicit MpiCallReader(const cpython::Layout& layout) : mpi4py_(layout) {}

  // `before` is what the layer had published before `memory` was copied and `stack` was read.
  RawMpiCall read(Target& target, os::Memory& memory, os::Memory& live, pid_t tid_inside,
                  const cpython::PythonStack& stack, const MpiCurrentCall& before);

 private:
  bool is_of_mpi4py(Target& target, os::Memory& live, os::Address function);
  bool has_mpi4py(Target& target);

  cpython::Mpi4pyReader mpi4py_;
  std::unordered_map<os::Address, bool> is_of_mpi4py_;
  bool has_mpi4py_ = false;
  bool has_looked_for_open_mpi_ = false;
};

}  // namespace pysample::capture
