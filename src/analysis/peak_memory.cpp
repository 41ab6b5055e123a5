#include "pysample/analysis/peak_memory.hpp"

#include <utility>

namespace pysample::analysis {

using profile::Counter;
using profile::ResidentMemory;

void PeakMemory::add(profile::ProcessId process, const profile::Usage& now,
                     const profile::Usage& before) {
  if (now[Counter::Threads] == 0 && now[Counter::ResidentKiB] == 0) return;
  const ResidentMemory own = profile::resident_memory_of(now);
  // The kernel keeps each process's peak exactly, but not its kinds. Mapped pages change slowly.
  if (now[Counter::PeakResidentKiB] > before[Counter::PeakResidentKiB]) {
    const ResidentMemory earlier = profile::resident_memory_of(before);
    const double peak = now.bytes(Counter::PeakResidentKiB);
    const double file = std::min(peak, std::max(own.file_bytes, earlier.file_bytes));
    const double shared = std::min(peak - file, std::max(own.shared_bytes, earlier.shared_bytes));
    note({peak - file - shared, shared, file}, 0);
  }
  const double inherited =
      inherited_.try_emplace(process, now.bytes(Counter::RelativesShareKiB)).first->second;
  // The last reading of a process is of a time before its end, when others had not taken its place.
  if (now[Counter::HasExited] != 0) {
    inherited_.erase(process);
    return;
  }
  moment_.sum.add(now);
  moment_.allocated += std::max(0.0, own.private_bytes - inherited);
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
