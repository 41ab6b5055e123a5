// How this process gets its table from pysample.
#pragma once

#include "pysample/collector/allocation_table.hpp"

namespace pysample::collector {

inline AllocationTable& table() {
  return *reinterpret_cast<AllocationTable*>(kAllocationTableAddress);
}

// False if no pysample has asked for counts. Call this before the program can change its
// environment.
bool find_tables();
// False if the process gets no table. This may change errno.
bool create_table();
// The process must have a table.
void note_reservation(const Reservation& added);

}  // namespace pysample::collector
