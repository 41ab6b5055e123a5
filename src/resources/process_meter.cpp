#include "pysample/resources/process_meter.hpp"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "labelled_number.hpp"
#include "pysample/os/fields.hpp"

namespace pysample::resources {
namespace {

using profile::Counter;
using Buffer = std::array<char, 4096>;

// The fields of /proc/PID/stat, numbered as in proc(5).
constexpr std::size_t kStatFirstAfterState = 4;
constexpr std::size_t kStatMinorFaults = 10;
constexpr std::size_t kStatMajorFaults = 12;
constexpr std::size_t kStatUserTime = 14;
constexpr std::size_t kStatSystemTime = 15;
constexpr std::size_t kStatThreads = 20;
constexpr std::size_t kStatResidentPages = 24;

}  // namespace

ProcessMeter::ProcessMeter(pid_t pid, const std::filesystem::path& throttling_file)
    : stat_(pid, "stat"), status_(pid, "status"), io_(pid, "io"), throttling_(throttling_file) {}

bool ProcessMeter::read(profile::Usage& usage) const {
  static const auto tick_micros = static_cast<std::uint64_t>(1'000'000 / ::sysconf(_SC_CLK_TCK));
  static const auto page_kib = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE) / 1024);
  Buffer buffer;
  const std::string_view stat = stat_.read(buffer);
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string_view::npos) return false;
  os::Fields fields(stat.substr(name_end + 2));
  const bool is_zombie = fields.word() == "Z";
  std::array<std::uint64_t, kStatResidentPages + 1> field{};
  for (std::size_t index = kStatFirstAfterState; index < field.size(); ++index)
    field[index] = fields.number();
  usage[Counter::MinorFaults] = field[kStatMinorFaults];
  usage[Counter::MajorFaults] = field[kStatMajorFaults];
  usage[Counter::UserTime] = field[kStatUserTime] * tick_micros;
  usage[Counter::SystemTime] = field[kStatSystemTime] * tick_micros;
  usage[Counter::Threads] = field[kStatThreads];
  usage[Counter::HasExited] = is_zombie && field[kStatThreads] <= 1 ? 1 : 0;
  if (field[kStatResidentPages] != 0)
    usage[Counter::ResidentKiB] = field[kStatResidentPages] * page_kib;
  usage[Counter::PeakResidentKiB] =
      std::max(usage[Counter::PeakResidentKiB], usage[Counter::ResidentKiB]);

  const std::string_view io = io_.read(buffer);
  read_labelled(io, "rchar:", usage[Counter::BytesRead]);
  read_labelled(io, "wchar:", usage[Counter::BytesWritten]);
  read_labelled(io, "read_bytes:", usage[Counter::DiskBytesRead]);
  read_labelled(io, "\nwrite_bytes:", usage[Counter::DiskBytesWritten]);

  const std::string_view throttling = throttling_.read(buffer);
  std::uint64_t& throttled = usage[Counter::ThrottledTime];
  if (read_labelled(throttling, "throttled_time", throttled)) throttled /= 1000;
  read_labelled(throttling, "throttled_usec", throttled);
  return true;
}

void ProcessMeter::read_peak(profile::Usage& usage) const {
  Buffer buffer;
  read_labelled(status_.read(buffer), "VmHWM:", usage[Counter::PeakResidentKiB]);
}

std::uint64_t final_peak_kib(pid_t child) {
  // Only the raw system call has the rusage argument; the C library's waitid does not.
  siginfo_t info{};
  rusage total{};
  ::syscall(SYS_waitid, P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT, &total);
  return static_cast<std::uint64_t>(total.ru_maxrss);
}

}  // namespace pysample::resources
