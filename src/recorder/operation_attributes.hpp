#pragma once

#include <map>

#include "pysample/cpython/stack_reader.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace pysample::recorder {

// Turns one process's operations into the attributes of its samples.
class OperationAttributes {
 public:
  profile::AttributesId intern(const cpython::SeenOperation& seen,
                               profile::RecordingWriter& writer) {
    // The rest of the recording's sets are left for MPI calls.
    constexpr std::size_t kMaxSets = profile::kMaxAttributeSets / 5;
    if (const auto known = ids_.find(seen); known != ids_.end()) return known->second;
    if (writer.attribute_sets() >= kMaxSets) return profile::kNoAttributes;
    return ids_[seen] = writer.intern(to_attributes(
               seen.operation, seen.callee != nullptr ? *seen.callee : profile::CalledName()));
  }

 private:
  std::map<cpython::SeenOperation, profile::AttributesId> ids_;
};

}  // namespace pysample::recorder
