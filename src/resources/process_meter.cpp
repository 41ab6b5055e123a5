#include "pysample/resources/process_meter.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "labelled_number.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::resources {
namespace {

using profile::Counter;
using Buffer = std::array<char, 4096>;

}  // namespace

void copy_counters(const os::Stat& stat, profile::Usage& usage) {
  usage[Counter::MinorFaults] = stat.minor_faults;
  usage[Counter::MajorFaults] = stat.major_faults;
  usage[Counter::UserTime] = stat.user_time.count();
  usage[Counter::SystemTime] = stat.system_time.count();
  usage[Counter::Threads] = stat.threads;
  if (stat.resident_kib != 0) usage[Counter::ResidentKiB] = stat.resident_kib;
  usage[Counter::PeakResidentKiB] =
      std::max(usage[Counter::PeakResidentKiB], usage[Counter::ResidentKiB]);
}

ProcessMeter::ProcessMeter(pid_t pid, const std::filesystem::path& throttling_file)
    : stat_(pid, "stat"), status_(pid, "status"), io_(pid, "io"), throttling_(throttling_file) {}

std::optional<os::Stat> ProcessMeter::read(profile::Usage& usage) const {
  const auto stat = os::read_stat(stat_);
  if (!stat) return std::nullopt;
  copy_counters(*stat, usage);

  Buffer buffer;
  const std::string_view io = io_.read(buffer);
  read_labelled(io, "rchar:", usage[Counter::BytesRead]);
  read_labelled(io, "wchar:", usage[Counter::BytesWritten]);
  read_labelled(io, "read_bytes:", usage[Counter::DiskBytesRead]);
  read_labelled(io, "\nwrite_bytes:", usage[Counter::DiskBytesWritten]);

  const std::string_view throttling = throttling_.read(buffer);
  std::uint64_t& throttled = usage[Counter::ThrottledTime];
  if (read_labelled(throttling, "throttled_time", throttled)) throttled /= 1000;
  read_labelled(throttling, "throttled_usec", throttled);
  return stat;
}

void ProcessMeter::read_memory(profile::Usage& usage) const {
  Buffer buffer;
  const std::string_view status = status_.read(buffer);
  read_labelled(status, "VmHWM:", usage[Counter::PeakResidentKiB]);
  read_labelled(status, "VmRSS:", usage[Counter::ResidentKiB]);
  read_labelled(status, "RssFile:", usage[Counter::FileKiB]);
  read_labelled(status, "RssShmem:", usage[Counter::SharedMemoryKiB]);
}

ResidentBytes resident_bytes_of(pid_t pid) {
  std::istringstream pages(os::read_proc(pid, "statm").value_or(""));
  std::uint64_t size = 0, resident = 0, mapped = 0;
  pages >> size >> resident >> mapped;
  const auto page = static_cast<std::uint64_t>(::getpagesize());
  return {(resident - std::min(resident, mapped)) * page, mapped * page};
}

std::uint64_t final_peak_kib(pid_t child) {
  // Only the raw system call has the rusage argument; the C library's waitid does not.
  siginfo_t info{};
  rusage total{};
  ::syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT, &total);
  return static_cast<std::uint64_t>(total.ru_maxrss);
}

}  // namespace pysample::resources
