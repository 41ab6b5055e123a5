#include "pysample/resources/shared_pages.hpp"

#include "labelled_number.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::resources {
namespace {

using namespace std::chrono_literals;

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
  if (!shared_kib_) shared_kib_ = is_fork_ ? resident_kib : 0;
  if (const auto now = std::chrono::steady_clock::now(); now >= next_measurement_) {
    next_measurement_ = now + std::max<std::chrono::nanoseconds>(
                                  kShortestMeasurementGap,
                                  static_cast<std::int64_t>(resident_kib) * kGapForEachKiB);
    shared_kib_ = measure_shared_kib(pid_, resident_kib).value_or(*shared_kib_);
  }
  return *shared_kib_;
}

}  // namespace pysample::resources
