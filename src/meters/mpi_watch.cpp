#include "mpi_watch.hpp"

#include <utility>

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

constexpr auto kCountsInterval = 600ms;
// While the counts keep changing, one reading is skipped for every so many peers, so that a
// recording grows no faster for a rank that talks to thousands.
constexpr std::size_t kPeersPerReading = 16;

}  // namespace

Watch::Plan MpiWatch::read(const Sighting& sighting, Batch& batch) {
  profile::MpiCounts counts = layer_.counts();
  // Counts that stand still are reported at once, since they explain a hang.
  const bool stand_still = std::exchange(last_read_, counts) == counts;
  const std::size_t peers = counts.sent.size() + counts.received.size();
  if (stand_still || ++unreported_readings_ > peers / kPeersPerReading)
    report(std::move(counts), sighting.tick, batch);
  return {next_multiple(sighting.time, kCountsInterval), unreported_readings_ > 0};
}

void MpiWatch::finish(const Sighting& sighting, Batch& batch) {
  report(layer_.counts(), sighting.tick, batch);
}

void MpiWatch::report(profile::MpiCounts counts, TickNumber tick, Batch& batch) {
  unreported_readings_ = 0;
  if (std::exchange(last_reported_, counts) == counts) return;
  batch.readings.push_back({tick, &target_, std::move(counts)});
}

}  // namespace pysample::meters
