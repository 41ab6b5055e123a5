// What the readers of the MPI layer's table and of the memory layer's table share.
#pragma once

#include "pysample/os/memory.hpp"
#include "pysample/os/shared_segment.hpp"

namespace pysample::capture {

// The program's threads change a table at any time, so each number is read exactly once.
template <typename Number>
Number load(const Number& number) {
  return __atomic_load_n(&number, __ATOMIC_ACQUIRE);
}

// Maps the table that the process has at `address`. Null if it has none of its own there.
template <typename Table>
os::SharedSegment attach_table(os::Memory& memory, os::Address address, std::uint64_t magic,
                               pid_t pid_inside) {
  const auto header = memory.read<decltype(Table::header)>(address);
  if (!header || header->magic != magic || header->pid != pid_inside) return nullptr;
  os::SharedSegment segment = os::attach_segment(header->segment, sizeof(Table));
  if (!segment) return nullptr;
  // In another IPC namespace, the same id may be that of another process's table.
  const auto& mapped = static_cast<const Table*>(segment.get())->header;
  return mapped.magic == magic && mapped.pid == pid_inside ? std::move(segment) : nullptr;
}

}  // namespace pysample::capture
