#pragma once

#include <map>
#include <unordered_map>

#include "pysample/cpython/call_sites.hpp"
#include "pysample/cpython/function_set.hpp"
#include "pysample/cpython/layout.hpp"

namespace pysample::cpython {

// A `for` loop in a running frame.
struct RunningLoop {
  const PythonFunction* function = nullptr;
  std::uint32_t line = 0;
  Address frame = 0, code = 0;
  Address iterator = 0;  // The slot of the value stack that holds it.
  const ForLoop* bytecode = nullptr;
};

struct LoopPosition {
  const PythonFunction* function = nullptr;
  std::uint32_t line = 0;
  std::uint64_t step = 0;  // The one that is under way, counted from 1.
  // It differs between two runs of the loop, except where `step` shows the new one by going back.
  std::uint64_t run = 0;

  bool operator==(const LoopPosition&) const = default;
};

// Reads how far the loops of one thread have come, from their iterators.
class LoopReader {
 public:
  explicit LoopReader(const Layout& layout) : layout_(layout) {}

  // `loops` are outermost first. Those without a position are left out.
  void read(os::Memory& memory, os::Memory& live, std::span<const RunningLoop> loops,
            std::vector<LoopPosition>& positions);

 private:
  enum class Kind : std::uint8_t { Other, Indexed, Range, Enumerate, Zip, Count, Loader, Sequence };
  struct Counter {
    std::int64_t value = 0, stride = 1;
    bool begins_at_zero = true;  // Otherwise it begins where the program has said.
    std::int64_t end = 0;        // A range's, which tells it from the next one at that address.
  };
  struct Run {
    std::uint64_t id = 0;
    std::int64_t origin = 0;  // The counter's value before the first step.
    std::uint64_t step = 0;
    std::int64_t end = 0;
  };

  Kind kind_of(os::Memory& memory, os::Memory& live, Address object);
  std::optional<Counter> counter_of(os::Memory& memory, os::Memory& live, Address iterator,
                                    int depth = 0);
  std::optional<std::int64_t> stated_origin(os::Memory& live, const RunningLoop& loop);

  const Layout& layout_;
  std::unordered_map<Address, Kind> kinds_;
  std::map<Address, Run> runs_;  // By the iterator's slot.
};

}  // namespace pysample::cpython
