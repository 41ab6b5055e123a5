#pragma once

#include <memory>
#include <string>

#include "pysample/collector/mpi_table.h"
#include "pysample/os/memory.hpp"
#include "pysample/os/memory_file.hpp"
#include "pysample/profile/mpi.hpp"

namespace pysample::capture {

// Reads the table of one process's MPI layer. The program can write anything there, so every index
// is checked. Any thread may use this object, also after the process has ended.
class MpiLayer {
 public:
  // Null if the process has no table yet, or if the table cannot be mapped.
  static std::unique_ptr<MpiLayer> find(os::Memory& memory, pid_t pid, pid_t pid_inside);

  // False if the layer does not know the MPI library, and so sees no call.
  [[nodiscard]] bool is_mpi_known() const { return table().header.is_mpi_known != 0; }
  [[nodiscard]] std::string library() const;

  // What the thread has published. Its stamp is 0 if the thread has made no call. The other fields
  // are consistent only if `stamp_of` gives the same stamp afterwards.
  [[nodiscard]] MpiCurrentCall current_call(pid_t tid_inside) const;
  [[nodiscard]] std::uint64_t stamp_of(pid_t tid_inside) const;

  [[nodiscard]] std::string function_name(std::uint32_t function) const;
  // As a set of ranks. Empty if the group is not known, or has ranks outside COMM_WORLD.
  [[nodiscard]] std::string members(std::int32_t group) const;
  [[nodiscard]] profile::MpiCounts counts() const;

 private:
  explicit MpiLayer(os::MappedPart mapped) : mapped_(std::move(mapped)) {}

  [[nodiscard]] const MpiTable& table() const {
    return *static_cast<const MpiTable*>(mapped_.get());
  }
  [[nodiscard]] const MpiCurrentCall* slot_of(pid_t tid_inside) const;

  os::MappedPart mapped_;
};

}  // namespace pysample::capture
