#pragma once

#include <mutex>

#include "pysample/capture/memory_layer.hpp"

namespace pysample::capture {

class MemoryTables;

// The table of one process. Any thread may use it, also after the process has ended.
class MemoryTable {
 public:
  MemoryTable(std::shared_ptr<MemoryTables> all, std::uint32_t slot)
      : all_(std::move(all)), slot_(slot) {}
  MemoryTable(const MemoryTable&) = delete;
  MemoryTable& operator=(const MemoryTable&) = delete;
  ~MemoryTable();

  // A table is mapped only while it is read, since those of many workers would together pass a
  // limit on pysample's address space. Empty if the process has got no slot, or if there is no
  // room.
  [[nodiscard]] std::optional<MemoryLayer> open() const;

 private:
  std::shared_ptr<MemoryTables> all_;
  std::uint32_t slot_;
};

// The file in which the memory layers of all of the program's processes have their tables.
class MemoryTables : public std::enable_shared_from_this<MemoryTables> {
 public:
  // Throws std::system_error.
  MemoryTables();

  // The value of collector::kTablesVariable.
  [[nodiscard]] std::string address() const;
  // For the header that a sampled process has shown. Null if that table has been given out before.
  std::shared_ptr<const MemoryTable> claim(const collector::AllocationTableHeader& header);

  struct Unseen {
    std::shared_ptr<const MemoryTable> table;
    bool is_child = false;
  };
  // The tables of processes that have ended before a sample could find their tables: those of this
  // parent's children, and those whose parents have no table either.
  std::vector<Unseen> take_unseen(pid_t parent);
  // Processes that begin later get no slot.
  void close();

 private:
  friend MemoryTable;
  enum class Use : std::uint8_t { Unclaimed, Claimed, Adopted, Finished };

  [[nodiscard]] collector::SlotDirectory& directory() const {
    return *static_cast<collector::SlotDirectory*>(directory_.get());
  }
  [[nodiscard]] std::optional<MemoryLayer> open(std::uint32_t slot) const;
  // Whether the process will yet ask for the tables of its children.
  [[nodiscard]] bool is_watched(pid_t pid) const;

  const std::string name_;
  std::vector<Use> uses_;  // By slot. The mutex guards it.
  const os::FileDescriptor file_;
  const os::MappedPart directory_;
  std::mutex mutex_;
};

// An AllocationReading whose stacks are still the indices in a table.
struct RawAllocations {
  std::shared_ptr<const MemoryTable> table;
  bool is_of_unseen_child = false;
  profile::AllocationReading reading;
};

}  // namespace pysample::capture
