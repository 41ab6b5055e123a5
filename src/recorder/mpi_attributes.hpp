#pragma once

#include "pysample/capture/mpi_calls.hpp"
#include "pysample/profile/recording_writer.hpp"

namespace pysample::recorder {

// Turns one process's MPI calls into the attributes of its samples.
class MpiAttributes {
 public:
  // `lasts` says that the thread is blocked in the call, or was in it at its last sample too.
  profile::AttributesId intern(const capture::RawMpiCall& raw, bool lasts,
                               profile::RecordingWriter& writer);

 private:
  void add_published(const capture::RawMpiCall& raw, profile::MpiCall& call);

  std::map<std::int32_t, std::string> members_;  // By group.
  std::size_t exact_sets_ = 0;
};

}  // namespace pysample::recorder
