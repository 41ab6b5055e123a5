#pragma once

#include <cstddef>
#include <memory>

namespace pysample::os {

struct DetachSegment {
  void operator()(const void* address) const;
};
using SharedSegment = std::unique_ptr<const void, DetachSegment>;

// Maps another process's System V segment for reading. Null if it cannot, or if the segment does
// not have exactly this size.
SharedSegment attach_segment(int id, std::size_t size);

}  // namespace pysample::os
