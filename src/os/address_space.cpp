#include "pysample/os/address_space.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "pysample/os/procfs.hpp"

namespace pysample::os {

LiveAddressSpace::LiveAddressSpace(pid_t pid, BackgroundWorker& worker)
    : pid_(pid), memory_(pid), files_(std::make_shared<ProcessFiles>(pid)), worker_(worker) {}

std::optional<std::vector<Mapping>> LiveAddressSpace::read_code_mappings() {
  const auto maps = read_proc(live_thread(pid_), "maps");
  if (!maps) return std::nullopt;
  return parse_code_mappings(*maps);
}

bool LiveAddressSpace::still_has(const Mapping& mapping) {
  const auto [start, end] = mapping.range;
  std::error_code unknown;
  return std::filesystem::read_symlink(
             fmt::format("/proc/{}/map_files/{:x}-{:x}", pid_, start, end), unknown) ==
         mapping.path;
}

bool LiveAddressSpace::post(FileWork task) {
  // The pointer is weak so that a task in the queue keeps no descriptor of an ended process open.
  return worker_.post([weak_files = std::weak_ptr(files_), task = std::move(task)] {
    if (const auto files = weak_files.lock()) task(*files);
  });
}

}  // namespace pysample::os
