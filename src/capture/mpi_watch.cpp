#include "mpi_watch.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// The table appears as the MPI library is loaded, and MPI_Init alone takes longer than this.
constexpr auto kTableSearchInterval = 20ms;
// A process that pysample has not launched with the layer rarely has one.
constexpr auto kRareTableSearchInterval = 1s;
constexpr auto kCountsInterval = 500ms;
// While the counts keep changing, one reading is skipped for every so many peers, so that a
// recording grows no faster for a rank that talks to thousands.
constexpr std::size_t kPeersPerReading = 16;

}  // namespace

void MpiWatch::look_for_table(Clock::time_point now) {
  if (has_found_table_ || now < next_search_) return;
  // The search is due a little before its deadline, so that a tick mostly does it.
  next_search_ = now + (context_.options.expects_mpi_layer ? kTableSearchInterval / 2
                                                           : kRareTableSearchInterval);
  auto layer = MpiLayer::find(target_.space->memory(), target_.pid_inside);
  if (!layer) return;
  has_found_table_ = context_.has_seen_mpi_library = true;
  if (layer->is_mpi_known()) {
    target_.mpi_layer = std::move(layer);
  } else {
    context_.notify({Notice::Kind::UnknownMpi, target_.pid, layer->library()});
  }
}

Clock::time_point MpiWatch::next_deadline() const {
  return context_.options.expects_mpi_layer && !has_found_table_
             ? next_search_ + kTableSearchInterval / 2
             : Clock::time_point::max();
}

void MpiWatch::tick() {
  look_for_table(context_.tick_time);
  if (!target_.mpi_layer || context_.tick_time < next_reading_) return;
  next_reading_ = context_.tick_time + kCountsInterval;
  profile::MpiCounts counts = target_.mpi_layer->counts();
  // Counts that stand still are reported at once, since they explain a hang.
  const bool stand_still = std::exchange(last_read_, counts) == counts;
  const std::size_t peers = counts.sent.size() + counts.received.size();
  if (stand_still || ++unreported_readings_ > peers / kPeersPerReading) report(std::move(counts));
}

void MpiWatch::finish() {
  if (target_.mpi_layer) report(target_.mpi_layer->counts());
}

void MpiWatch::report(profile::MpiCounts counts) {
  unreported_readings_ = 0;
  if (std::exchange(last_reported_, counts) == counts) return;
  context_.batch.readings.push_back({context_.tick, &target_, std::move(counts)});
}

}  // namespace pysample::capture
