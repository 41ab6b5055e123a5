#pragma once

#include <memory>
#include <string>

#include "pysample/collector/allocation_table.hpp"
#include "pysample/cpython/code_cache.hpp"
#include "pysample/os/memory_file.hpp"
#include "pysample/profile/allocations.hpp"

namespace pysample::capture {

// Reads the table of one process's memory layer. The program can write anything there, so every
// index is checked.
class MemoryLayer {
 public:
  // A stack is its innermost frame and its parent, whose index is smaller.
  struct Stack {
    std::uint32_t parent = 0, function = 0;
    std::int32_t instruction = 0;  // In bytes.
  };
  struct Function {
    cpython::PythonFunction description;
    cpython::LineTable lines;
  };

  explicit MemoryLayer(os::MappedPart mapped) : mapped_(std::move(mapped)) {}

  [[nodiscard]] std::uint32_t stack_count() const;
  [[nodiscard]] bool is_complete() const;
  [[nodiscard]] bool has_ended() const;
  [[nodiscard]] pid_t parent_pid() const;
  [[nodiscard]] std::vector<collector::Reservation> reservations() const;
  // The index must be below `stack_count`. For `stack`, it must not be that of a root either.
  [[nodiscard]] profile::Allocated counts(std::uint32_t index) const;
  [[nodiscard]] Stack stack(std::uint32_t index) const;
  // Empty if the entry makes no sense.
  [[nodiscard]] std::optional<Function> function(std::uint32_t index) const;

 private:
  [[nodiscard]] const collector::AllocationTable& table() const {
    return *static_cast<const collector::AllocationTable*>(mapped_.get());
  }
  [[nodiscard]] std::string copy_of(const collector::AllocationText& text) const;

  os::MappedPart mapped_;
};

}  // namespace pysample::capture
