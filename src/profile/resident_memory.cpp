#include "pysample/profile/resident_memory.hpp"

namespace pysample::profile {
namespace {

constexpr std::array kResidentParts{&ResidentMemory::private_bytes, &ResidentMemory::shared_bytes,
                                    &ResidentMemory::file_bytes};

}  // namespace

ResidentMemory resident_memory_of(const Usage& usage) {
  const double resident = usage.bytes(Counter::ResidentKiB);
  const double file = std::min(resident, usage.bytes(Counter::FileKiB));
  const double shared = std::min(resident - file, usage.bytes(Counter::SharedMemoryKiB));
  return {resident - file - shared, shared, file};
}

void ResidentSum::add(const ResidentMemory& all, const ResidentMemory& share) {
  for (const auto part : kResidentParts) {
    shares_.*part += std::clamp(share.*part, 0.0, all.*part);
    largest_.*part = std::max(largest_.*part, all.*part);
  }
}

void ResidentSum::add(const Usage& usage) {
  const ResidentMemory all = resident_memory_of(usage);
  // A recording without shares says only how much each process has in common with the others.
  const double common = std::min(all.private_bytes, usage.bytes(Counter::CommonKiB));
  common_bytes_ = std::max(common_bytes_, common);
  add(all, {all.private_bytes - common - usage.bytes(Counter::RelativesShareKiB),
            usage.bytes(Counter::ShareOfSharedMemoryKiB), usage.bytes(Counter::ShareOfFilesKiB)});
}

ResidentMemory ResidentSum::whole() const {
  ResidentMemory whole = shares_;
  whole.private_bytes += common_bytes_;
  for (const auto part : kResidentParts) whole.*part = std::max(whole.*part, largest_.*part);
  return whole;
}

double resident_bytes(const std::vector<Resources>& processes) {
  ResidentSum sum;
  for (const Resources& process : processes) {
    if (process.usage[Counter::HasExited] == 0) sum.add(process.usage);
  }
  return sum.whole().total();
}

}  // namespace pysample::profile
