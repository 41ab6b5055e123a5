#pragma once

#include <sys/uio.h>

#include <memory>
#include <span>
#include <vector>

#include "pysample/os/memory.hpp"

namespace pysample::os {

// The pages that recent samples of one thread have read: the prediction for its next sample.
class ReadPlan {
  friend class MemoryCopy;

  struct Page {
    Address base;
    std::uint16_t wanted_from, wanted_to;  // What has ever been asked of this page.
    std::uint16_t copied_from, copied_to;  // What the current copy holds.
    std::uint32_t slot;
    std::uint32_t unused_for;
  };
  std::vector<Page> pages_;  // By address.
};

struct StackCopy {
  Address start = 0;
  std::span<const std::byte> bytes;

  [[nodiscard]] Range range() const { return {start, start + bytes.size()}; }
};

// A copy of the parts of a process's memory that a ReadPlan predicts, usually taken in one system
// call. A read that the plan did not predict goes to the live process, and is added to the plan.
// One MemoryCopy serves all threads in turn.
class MemoryCopy final : public Memory {
 public:
  static constexpr std::size_t kMaxStackBytes = std::size_t{256} << 10;

  MemoryCopy();

  // Replaces the copy. `stack` is copied too, up to kMaxStackBytes or the first unreadable page.
  // `live` and `plan` must outlive the reads. Unless `probe` is 0, the word at that address is
  // read in the same system call.
  void take(Memory& live, ReadPlan& plan, Range stack = {}, Address probe = 0);
  // Like take, but without a stack, and copies the plan's ranges from the highest to the lowest.
  void take_backwards(Memory& live, ReadPlan& plan);

  std::size_t read_some(Address address, void* target, std::size_t size) override;
  [[nodiscard]] const StackCopy& stack() const { return stack_; }
  // The word at the probe, or 0.
  [[nodiscard]] std::uint64_t probed() const { return probed_; }
  // How many reads have ever gone to the live process.
  [[nodiscard]] std::uint64_t misses() const { return misses_; }

 private:
  void add_transfers(Memory& live, ReadPlan& plan);
  std::byte* slot(const ReadPlan::Page& page) const;
  ReadPlan::Page* page_at(Address base);
  bool read_in_page(Address address, std::byte* target, std::size_t size);
  void add_transfer(Address address, std::byte* target, std::size_t size);
  std::size_t transfer_all(std::size_t measured);
  void forget(Range unreadable);

  Memory* live_ = nullptr;
  ReadPlan* plan_ = nullptr;
  std::size_t last_page_ = 0;
  std::unique_ptr<std::byte[]> slots_;  // NOLINT(*-c-arrays): left untouched, it costs no memory.
  std::unique_ptr<std::byte[]> stack_bytes_;  // NOLINT(*-c-arrays)
  StackCopy stack_;
  std::uint64_t probed_ = 0;
  std::uint64_t misses_ = 0;
  std::vector<iovec> local_, remote_;
};

// Reads each page of a process once. For a burst of small reads of memory that does not change.
class CachedMemory final : public Memory {
 public:
  explicit CachedMemory(Memory& source) : source_(source) {}

  std::size_t read_some(Address address, void* target, std::size_t size) override;
  void clear() { pages_.clear(); }

 private:
  Memory& source_;
  std::vector<std::pair<Address, std::string>> pages_;
};

}  // namespace pysample::os
