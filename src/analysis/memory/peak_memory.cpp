#include "pysample/analysis/peak_memory.hpp"

#include <cmath>
#include <utility>

namespace pysample::analysis {

using profile::Counter;
using profile::ResidentMemory;

namespace {

// The kernel keeps a process's peak exactly, but not its kinds. What neither of the readings around
// it has seen goes to the kind that has changed most between them, and in doubt to the private
// memory.
ResidentMemory kinds_of_peak(double peak, const ResidentMemory& after,
                             const ResidentMemory& before) {
  constexpr double kLeastChange = 16 << 20;  // Loading a library changes less.
  ResidentMemory kinds = after.total() > before.total() ? after : before;
  auto changed = &ResidentMemory::private_bytes;
  for (const auto part : {&ResidentMemory::shared_bytes, &ResidentMemory::file_bytes}) {
    const double change = std::abs(after.*part - before.*part);
    if (before.total() > 0 &&
        change > std::max(kLeastChange, std::abs(after.*changed - before.*changed)))
      changed = part;
  }
  kinds.*changed += std::max(0.0, peak - kinds.total());
  return kinds;
}

}  // namespace

void PeakMemory::add(profile::ProcessId process, const profile::Usage& now,
                     const profile::Usage& before) {
  if (now[Counter::Threads] == 0 && now[Counter::ResidentKiB] == 0) return;
  const ResidentMemory own = profile::resident_memory_of(now);
  if (now[Counter::PeakResidentKiB] > before[Counter::PeakResidentKiB])
    note(kinds_of_peak(now.bytes(Counter::PeakResidentKiB), own,
                       profile::resident_memory_of(before)),
         0);
  Private& history =
      private_.try_emplace(process, Private{now.bytes(Counter::RelativesShareKiB)}).first->second;
  history.highest = std::max(history.highest, own.private_bytes);
  // The last reading of a process is of a time before its end, when others had not taken its place.
  if (now[Counter::HasExited] != 0) {
    private_.erase(process);
    return;
  }
  moment_.sum.add(now);
  // What a process frees stays resident if a fork has it too, and is no copy.
  moment_.allocated += std::max(0.0, history.highest - history.inherited);
  for (const Counter share : {Counter::ShareOfFilesKiB, Counter::ShareOfSharedMemoryKiB})
    moment_.has_new_shares = moment_.has_new_shares || now[share] != before[share];
}

ResidentMemory PeakMemory::end_moment() {
  const Moment moment = std::exchange(moment_, {});
  const ResidentMemory whole = moment.sum.whole();
  note(whole, std::max(0.0, whole.private_bytes - moment.allocated));
  for (const auto part : {&ResidentMemory::shared_bytes, &ResidentMemory::file_bytes}) {
    if (moment.has_new_shares)
      of_outsiders_.*part = std::max(of_outsiders_.*part, whole.*part - moment.sum.shares().*part);
  }
  return whole;
}

void PeakMemory::note(const ResidentMemory& memory, double copied) {
  without_files_ = std::max(without_files_, memory.total() - memory.file_bytes);
  most_private_ = std::max(most_private_, memory.private_bytes);
  if (memory.total() > at_peak_.total()) std::tie(at_peak_, copied_) = std::pair(memory, copied);
}

ResidentMemory PeakMemory::share_of_host() const {
  ResidentMemory share{at_peak_.private_bytes,
                       std::max(0.0, at_peak_.shared_bytes - of_outsiders_.shared_bytes),
                       std::max(0.0, at_peak_.file_bytes - of_outsiders_.file_bytes)};
  // Without the pages that others have too, the rank may peak at another moment.
  share.private_bytes += std::max(0.0, most_private_ - share.total());
  return share;
}

}  // namespace pysample::analysis
