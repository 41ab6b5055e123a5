#include "pysample/resources/shared_pages.hpp"

#include <optional>
#include <utility>

#include "labelled_number.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::resources {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstMeasurementOfFork = 50ms;
constexpr auto kShortestMeasurementGap = 500ms;
// The walk takes up to 10 ns for each KiB, so this keeps it to a thousandth of the time.
constexpr auto kGapForEachKiB = 10us;

// Empty before Linux 4.14, and for a process that has given up much of its memory since the
// reading, as one that is ending has.
std::optional<std::uint64_t> measure_shared_kib(pid_t pid, std::uint64_t resident_kib) {
  const std::string text = os::read_proc(pid, "smaps_rollup").value_or("");
  std::uint64_t resident = 0, clean = 0, dirty = 0;
  if (!read_labelled(text, "Rss:", resident) || resident < resident_kib / 2) return std::nullopt;
  read_labelled(text, "Shared_Clean:", clean);
  read_labelled(text, "Shared_Dirty:", dirty);
  return clean + dirty;
}

}  // namespace

std::uint64_t SharedPages::estimate(std::uint64_t resident_kib) {
  const auto now = std::chrono::steady_clock::now();
  // A child of vfork has its parent's memory until it calls exec, and the kernel does not call that
  // shared. So a new fork is not asked at once, which also spares the short-lived ones the walk.
  if (std::exchange(is_new_fork_, false)) {
    shared_kib_ = resident_kib;
    next_measurement_ = now + kFirstMeasurementOfFork;
  }
  if (now >= next_measurement_) {
    next_measurement_ = now + std::max<std::chrono::nanoseconds>(
                                  kShortestMeasurementGap,
                                  static_cast<std::int64_t>(resident_kib) * kGapForEachKiB);
    shared_kib_ = measure_shared_kib(pid_, resident_kib).value_or(shared_kib_);
  }
  return shared_kib_;
}

}  // namespace pysample::resources
