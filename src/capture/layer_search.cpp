#include "layer_search.hpp"

#include "layer_table.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// The table appears as the MPI library is loaded, and MPI_Init alone takes longer than this.
constexpr auto kTableSearchInterval = 20ms;
// A process that pysample has not launched with the layer rarely has one.
constexpr auto kRareTableSearchInterval = 1s;

}  // namespace

void LayerSearch::look_for_memory_table() {
  const auto& tables = context_.options.memory_tables;
  if (!tables || target_.memory_table || !target_.has_python()) return;
  os::Memory& memory = target_.space->memory();
  const auto header = read_header<collector::AllocationTableHeader>(
      memory, collector::kAllocationTableAddress, collector::kAllocationTableMagic,
      target_.pid_inside);
  // After exec, the table is that of the next program, which gets a Target of its own.
  if (!header || !target_.runs_same_program(memory)) return;
  target_.memory_table = tables->claim(*header);
  if (header->slot != collector::kNoSlot) context_.has_seen_memory_layer = true;
}

void LayerSearch::look_for_mpi_table(Clock::time_point now) {
  if (has_found_mpi_table_ || now < next_mpi_search_) return;
  // The search is due a little before its deadline, so that a tick mostly does it.
  next_mpi_search_ = now + (context_.options.expects_mpi_layer ? kTableSearchInterval / 2
                                                               : kRareTableSearchInterval);
  auto layer = MpiLayer::find(target_.space->memory(), target_.pid, target_.pid_inside);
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
