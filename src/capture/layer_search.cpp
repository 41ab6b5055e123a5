#include "layer_search.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// The table appears as the MPI library is loaded, and MPI_Init alone takes longer than this.
constexpr auto kTableSearchInterval = 20ms;
// A process that pysample has not launched with the layer rarely has one.
constexpr auto kRareTableSearchInterval = 1s;

}  // namespace

void LayerSearch::look_for_memory_table() {
  if (!context_.options.expects_memory_layer || target_.memory_layer || !target_.has_python())
    return;
  os::Memory& memory = target_.space->memory();
  auto layer = MemoryLayer::find(memory, target_.pid_inside);
  // After exec, the table is that of the next program, which gets a Target of its own.
  if (!layer || !target_.runs_same_program(memory)) return;
  target_.memory_layer = std::move(layer);
  context_.has_seen_memory_layer = true;
}

void LayerSearch::look_for_mpi_table(Clock::time_point now) {
  if (has_found_mpi_table_ || now < next_mpi_search_) return;
  // The search is due a little before its deadline, so that a tick mostly does it.
  next_mpi_search_ = now + (context_.options.expects_mpi_layer ? kTableSearchInterval / 2
                                                               : kRareTableSearchInterval);
  auto layer = MpiLayer::find(target_.space->memory(), target_.pid_inside);
  if (!layer) return;
  has_found_mpi_table_ = context_.has_seen_mpi_library = true;
  if (layer->is_mpi_known()) {
    target_.mpi_layer = std::move(layer);
  } else {
    context_.notify({Notice::Kind::UnknownMpi, target_.pid, layer->library()});
  }
}

Clock::time_point LayerSearch::next_deadline() const {
  return context_.options.expects_mpi_layer && !has_found_mpi_table_
             ? next_mpi_search_ + kTableSearchInterval / 2
             : Clock::time_point::max();
}

}  // namespace pysample::capture
