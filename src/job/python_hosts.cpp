#include "python_hosts.hpp"

#include <unistd.h>

#include <cstring>
#include <vector>

#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

// Py_InitializeEx and Py_InitializeFromConfig begin like this too.
constexpr std::string_view kEntryPoint = "Py_Initialize";
// These keep the search of a large program to a few milliseconds.
constexpr off_t kMaxSearchedBytes = off_t{16} << 20;
constexpr off_t kSearchBlockBytes = off_t{64} << 10;

bool names_entry_point(const os::FileDescriptor& file) {
  // The blocks overlap, so that none of the name's places is missed.
  std::vector<char> block(kSearchBlockBytes + kEntryPoint.size());
  for (off_t at = 0; at < kMaxSearchedBytes; at += kSearchBlockBytes) {
    const ssize_t size = ::pread(file.get(), block.data(), block.size(), at);
    if (size <= 0) break;
    if (::memmem(block.data(), size, kEntryPoint.data(), kEntryPoint.size()) != nullptr)
      return true;
  }
  return false;
}

}  // namespace

bool PythonHosts::includes(pid_t pid, const std::string& executable) {
  if (const auto entry = known_.find(executable); entry != known_.end()) return entry->second;
  const os::FileDescriptor file = os::open_proc(os::live_thread(pid), "exe");
  return known_[executable] = file && names_entry_point(file);
}

}  // namespace pysample::job
