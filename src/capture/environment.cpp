#include "pysample/capture/environment.hpp"

#include <algorithm>

#include "pysample/native/exports.hpp"
#include "pysample/native/module_map.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

constexpr std::size_t kMaxEnvironmentEntries = 8192;
// A longer entry is left out. None of the variables that pysample looks for comes near this.
constexpr std::size_t kMaxEnvironmentEntryBytes = 1024;

bool is_assignment(const std::string& entry) { return entry.find('=') != std::string::npos; }

// The address of the C library's `environ`, or 0.
os::Address find_environ(os::Memory& memory, native::ModuleMap& modules) {
  auto candidates = modules.select([](const std::string& path) {
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    return name.starts_with("libc.") || name.starts_with("libc-") || name.starts_with("ld-musl");
  });
  // A program that refers to the variable may hold the copy that is in use, so it comes first.
  const auto programs = modules.select(
      [&](const std::string& path) { return path == modules.files().executable_path(); });
  candidates.insert(candidates.begin(), programs.begin(), programs.end());
  for (const native::Module* module : candidates) {
    if (const auto address = native::Exports(memory, *module).find("environ")) return *address;
  }
  return 0;
}

std::vector<std::string> environment_in_memory(pid_t pid) {
  os::ProcessMemory memory(pid);
  os::LiveAddressSpace space(pid);
  native::ModuleMap modules(space);
  if (!modules.refresh()) return {};
  const os::Address list = memory.pointer(find_environ(memory, modules));
  std::vector<std::string> entries;
  for (const os::Address address : memory.array<os::Address>(list, kMaxEnvironmentEntries)) {
    if (address == 0) break;
    std::string entry = memory.c_string(address, kMaxEnvironmentEntryBytes);
    if (is_assignment(entry)) entries.push_back(std::move(entry));
  }
  return entries;
}

}  // namespace

std::vector<std::string> environment_of(pid_t pid) {
  auto original = os::environment(pid);
  if (std::ranges::all_of(original, is_assignment)) return original;
  auto current = environment_in_memory(pid);
  if (current.empty()) return original;
  return current;
}

}  // namespace pysample::capture
