// This makes its system calls directly. The C library's functions for some of them are the layer's
// own, and others would let a thread be cancelled in the middle of malloc.
#include "own_table.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "interpreter.hpp"

namespace pysample::collector {
namespace {

// A forked child keeps all of these.
std::array<char, 128> tables_path;
const char* expected_link;
std::size_t mapped_bytes;  // At the address of the table.
Reservations reservations;

void* map_directly(void* address, std::size_t size, int flags, long file, std::size_t start) {
  return reinterpret_cast<void*>(
      ::syscall(SYS_mmap, address, size, PROT_READ | PROT_WRITE, flags, file, start));
}

// If pysample has ended, another process may have its pid, and a file of its own at that path.
long open_tables() {
  std::array<char, sizeof tables_path> link{};
  if (::readlink(tables_path.data(), link.data(), link.size() - 1) < 0 ||
      std::strcmp(link.data(), expected_link) != 0)
    return -1;
  return ::syscall(SYS_openat, AT_FDCWD, tables_path.data(), O_RDWR | O_CLOEXEC);
}

std::uint32_t take_slot(long file) {
  void* mapped = map_directly(nullptr, sizeof(SlotDirectory), MAP_SHARED, file, 0);
  if (mapped == MAP_FAILED) return kNoSlot;
  SlotDirectory& directory = *static_cast<SlotDirectory*>(mapped);
  const std::uint32_t count = std::min(directory.slot_count, kMaxSlots);
  const pid_t pid = ::getpid();
  std::uint32_t slot = 0;
  while (slot < count && !__sync_bool_compare_and_swap(&directory.owners[slot], 0, pid)) ++slot;
  ::syscall(SYS_munmap, mapped, sizeof directory);
  return slot < count ? slot : kNoSlot;
}

bool map_table(int flags, long file, std::size_t start) {
  const std::size_t size = file >= 0 ? sizeof table() : sizeof table().header;
  if (mapped_bytes != 0) ::syscall(SYS_munmap, &table(), mapped_bytes);
  void* mapped = map_directly(&table(), size, flags, file, start);
  mapped_bytes = mapped == &table() ? size : 0;
  if (mapped != &table() && mapped != MAP_FAILED) ::syscall(SYS_munmap, mapped, size);
  return mapped == &table();
}

void publish_reservations() {
  std::copy_n(reservations.all.begin(), reservations.count, table().reservations.all.begin());
  __atomic_store_n(&table().reservations.count, reservations.count, __ATOMIC_RELEASE);
}

}  // namespace

bool find_tables() {
  const char* given =
      std::getenv(kTablesVariable);  // NOLINT(concurrency-mt-unsafe): one thread yet.
  if (given == nullptr) return false;
  std::strncpy(tables_path.data(), given, tables_path.size() - 1);
  char* space = std::strchr(tables_path.data(), ' ');
  if (space == nullptr) return false;
  *space = '\0';
  expected_link = space + 1;
  return true;
}

bool create_table() {
  const long file = open_tables();
  std::uint32_t slot = file >= 0 ? take_slot(file) : kNoSlot;
  if (slot != kNoSlot && !map_table(MAP_SHARED, file, start_of_slot(slot))) slot = kNoSlot;
  if (file >= 0) ::syscall(SYS_close, file);
  // The header alone tells pysample that this process is missing from the counts.
  if (slot == kNoSlot && !map_table(MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) return false;
  table().header = {.slot = slot,
                    .pid = ::getpid(),
                    .parent_pid = ::getppid(),
                    .line_format = line_format(),
                    .stack_count = kAllocationRoots};
  if (slot != kNoSlot) publish_reservations();
  __atomic_store_n(&table().header.magic, kAllocationTableMagic, __ATOMIC_RELEASE);
  return slot != kNoSlot;
}

void note_reservation(const Reservation& added) {
  auto& [count, all] = reservations;
  std::uint32_t index = 0;
  while (index < count && (all[index].caller != added.caller || all[index].end < added.start ||
                           added.end < all[index].start))
    ++index;
  if (index == all.size()) return;
  if (index == count) all[count++] = added;
  all[index].start = std::min(all[index].start, added.start);
  all[index].end = std::max(all[index].end, added.end);
  publish_reservations();
}

}  // namespace pysample::collector
