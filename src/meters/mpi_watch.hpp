#pragma once

#include "watch.hpp"

namespace pysample::meters {

// Reports the counters in the table of one process's MPI layer.
class MpiWatch final : public Watch {
 public:
  MpiWatch(const Target& target, const capture::MpiLayer& layer) : target_(target), layer_(layer) {}

 private:
  Plan read(const Sighting& sighting, Batch& batch) override;
  void finish(const Sighting& sighting, Batch& batch) override;
  void report(profile::MpiCounts counts, TickNumber tick, Batch& batch);

  const Target& target_;
  const capture::MpiLayer& layer_;
  profile::MpiCounts last_read_;
  std::optional<profile::MpiCounts> last_reported_;
  std::size_t unreported_readings_ = 0;
};

}  // namespace pysample::meters
