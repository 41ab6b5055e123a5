#include "pysample/capture/memory_tables.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <chrono>

#include "layer_table.hpp"
#include "pysample/collector/memory_file.h"
#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

using collector::start_of_slot;

// There are fewer slots under a limit on the size of files.
std::uint32_t possible_slots() {
  const rlim_t largest = largest_file_size();
  std::uint32_t count = collector::kMaxSlots;
  while (count > 1 && start_of_slot(count) > largest) --count;
  return count;
}

}  // namespace

MemoryTable::~MemoryTable() {
  if (slot_ == collector::kNoSlot) return;
  const std::scoped_lock lock(all_->mutex_);
  all_->uses_[slot_] = MemoryTables::Use::Finished;
}

std::optional<MemoryLayer> MemoryTable::open() const {
  return slot_ != collector::kNoSlot ? all_->open(slot_) : std::nullopt;
}

MemoryTables::MemoryTables()
    : name_(
          fmt::format("pysample-{}", std::chrono::system_clock::now().time_since_epoch().count())),
      uses_(possible_slots()),
      file_(os::make_memory_file(name_, start_of_slot(uses_.size()))),
      directory_(os::map_part(file_, 0, sizeof(collector::SlotDirectory), PROT_READ | PROT_WRITE)) {
  if (!directory_) throw std::system_error(errno, std::generic_category());
  directory().slot_count = uses_.size();
}

std::string MemoryTables::address() const {
  return fmt::format("/proc/{}/fd/{} /memfd:{} (deleted)", ::getpid(), file_.get(), name_);
}

std::optional<MemoryLayer> MemoryTables::open(std::uint32_t slot) const {
  auto mapped =
      os::map_part(file_, start_of_slot(slot), sizeof(collector::AllocationTable), PROT_READ);
  return mapped ? std::optional(MemoryLayer(std::move(mapped))) : std::nullopt;
}

std::shared_ptr<const MemoryTable> MemoryTables::claim(
    const collector::AllocationTableHeader& header) {
  const std::scoped_lock lock(mutex_);
  if (header.slot >= uses_.size() || load(directory().owners[header.slot]) != header.pid)
    return std::make_shared<MemoryTable>(shared_from_this(), collector::kNoSlot);
  if (uses_[header.slot] != Use::Unclaimed) return nullptr;
  uses_[header.slot] = Use::Claimed;
  return std::make_shared<MemoryTable>(shared_from_this(), header.slot);
}

bool MemoryTables::is_watched(pid_t pid) const {
  for (std::uint32_t slot = 0; slot < uses_.size(); ++slot) {
    if (load(directory().owners[slot]) != pid) continue;
    if (uses_[slot] == Use::Claimed || (uses_[slot] == Use::Unclaimed && !os::has_ended(pid)))
      return true;
  }
  return false;
}

std::vector<MemoryTables::Unseen> MemoryTables::take_unseen(pid_t parent) {
  std::vector<Unseen> unseen;
  for (std::uint32_t slot = 0; slot < uses_.size(); ++slot) {
    std::int32_t& owner = directory().owners[slot];
    const pid_t pid = load(owner);
    if (pid == 0) continue;
    const std::scoped_lock lock(mutex_);
    // A process that lives may still write to its table.
    if (uses_[slot] == Use::Claimed || uses_[slot] == Use::Adopted || !os::has_ended(pid)) continue;
    if (uses_[slot] == Use::Finished) {
      os::clear_part(file_, start_of_slot(slot), start_of_slot(slot + 1) - start_of_slot(slot));
      uses_[slot] = Use::Unclaimed;
      __atomic_store_n(&owner, 0, __ATOMIC_RELEASE);
      continue;
    }
    const auto layer = open(slot);
    const pid_t its_parent = layer ? layer->parent_pid() : 0;
    // A process that was killed as it took the slot has left no header, and no counts.
    const bool is_child = its_parent == parent || its_parent == 0;
    if (!is_child && is_watched(its_parent)) continue;
    uses_[slot] = Use::Adopted;
    unseen.push_back({std::make_shared<MemoryTable>(shared_from_this(), slot), is_child});
  }
  return unseen;
}

void MemoryTables::close() { __atomic_store_n(&directory().slot_count, 0, __ATOMIC_RELEASE); }

}  // namespace pysample::capture
