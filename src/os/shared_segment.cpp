#include "pysample/os/shared_segment.hpp"

#include <sys/shm.h>

#include <cstdint>

namespace pysample::os {

void DetachSegment::operator()(const void* address) const { ::shmdt(address); }

SharedSegment attach_segment(int id, std::size_t size) {
  const void* address = ::shmat(id, nullptr, SHM_RDONLY);
  if (reinterpret_cast<std::intptr_t>(address) == -1) return nullptr;
  SharedSegment segment(address);
  shmid_ds status{};
  if (::shmctl(id, IPC_STAT, &status) != 0 || status.shm_segsz != size) return nullptr;
  return segment;
}

}  // namespace pysample::os
