// What the readers of the MPI layer's table and of the memory layer's table share.
#pragma once

#include "pysample/os/memory.hpp"

namespace pysample::capture {

// The program's threads change a table at any time, so each number is read exactly once.
template <typename Number>
Number load(const Number& number) {
  return __atomic_load_n(&number, __ATOMIC_ACQUIRE);
}

// The header that the process has at `address`. Empty if it has none of its own there.
template <typename Header>
std::optional<Header> read_header(os::Memory& memory, os::Address address, std::uint64_t magic,
                                  pid_t pid_inside) {
  const auto header = memory.read<Header>(address);
  return header && header->magic == magic && header->pid == pid_inside ? header : std::nullopt;
}

}  // namespace pysample::capture
