#pragma once

#include <memory>
#include <string>

#include "pysample/collector/allocation_table.hpp"
#include "pysample/cpython/code_cache.hpp"
#include "pysample/os/shared_segment.hpp"
#include "pysample/profile/allocations.hpp"

namespace pysample::capture {

// Reads the table of one process's memory layer. The program can write anything there, so every
// index is checked. Any thread may use this object, also after the process has ended.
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

  // Null if the process has no table yet, or if the table cannot be mapped.
  static std::unique_ptr<MemoryLayer> find(os::Memory& memory, pid_t pid_inside);

  [[nodiscard]] std::uint32_t stack_count() const;
  [[nodiscard]] bool is_complete() const;
  // The index must be below `stack_count`. For `stack`, it must not be that of a root either.
  [[nodiscard]] profile::Allocated counts(std::uint32_t index) const;
  [[nodiscard]] Stack stack(std::uint32_t index) const;
  // Empty if the entry makes no sense.
  [[nodiscard]] std::optional<Function> function(std::uint32_t index,
                                                 cpython::LineFormat format) const;

 private:
  explicit MemoryLayer(os::SharedSegment segment) : segment_(std::move(segment)) {}

  [[nodiscard]] const collector::AllocationTable& table() const {
    return *static_cast<const collector::AllocationTable*>(segment_.get());
  }
  [[nodiscard]] std::string copy_of(const collector::AllocationText& text) const;

  os::SharedSegment segment_;
};

// An AllocationReading whose stacks are still those of the layer's table.
struct RawAllocations {
  const MemoryLayer* layer = nullptr;
  bool is_complete = true;
  std::vector<std::pair<std::uint32_t, profile::Allocated>> changes;
};

}  // namespace pysample::capture
