#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "pysample/os/background_worker.hpp"
#include "pysample/os/memory.hpp"
#include "pysample/os/memory_map.hpp"
#include "pysample/os/process_files.hpp"

namespace pysample::os {

// Everything that the system is asked about one process's code, so that a test can supply it.
class AddressSpace {
 public:
  using TimePoint = std::chrono::steady_clock::time_point;
  using FileWork = std::function<void(const Files&)>;

  virtual ~AddressSpace() = default;

  virtual Memory& memory() = 0;
  // Nothing, with errno set, if the memory map cannot be read.
  virtual std::optional<std::vector<Mapping>> read_code_mappings() = 0;
  // Whether the range is still one mapping of a file with that path. This is much cheaper than
  // reading a large memory map. False also if it is not known.
  virtual bool still_has(const Mapping& /*mapping*/) { return false; }
  [[nodiscard]] virtual TimePoint now() const = 0;

  // Opening a file can block for ever, so a thread that holds ptrace stops uses post() instead.
  [[nodiscard]] virtual const Files& files() const = 0;
  // Runs `task` on another thread and returns at once. The task must own all else that it uses,
  // and may be dropped if this object is destroyed first. False if the task was not accepted.
  virtual bool post(FileWork task) = 0;
};

// The address space of a running process. Several threads may use it at once.
class LiveAddressSpace final : public AddressSpace {
 public:
  // Opens the process's root folder and its program's file.
  explicit LiveAddressSpace(pid_t pid, BackgroundWorker& worker = BackgroundWorker::shared());

  Memory& memory() override { return memory_; }
  std::optional<std::vector<Mapping>> read_code_mappings() override;
  bool still_has(const Mapping& mapping) override;
  [[nodiscard]] TimePoint now() const override { return std::chrono::steady_clock::now(); }
  [[nodiscard]] const Files& files() const override { return *files_; }
  bool post(FileWork task) override;

 private:
  pid_t pid_;
  ProcessMemory memory_;
  std::shared_ptr<const ProcessFiles> files_;
  BackgroundWorker& worker_;
};

}  // namespace pysample::os
