#include "pysample/analysis/gpu.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {

using profile::GpuMetric;

namespace {
// A summary stops collecting the pids of other users of the GPU once it has this many.
constexpr std::size_t kMaxOtherPids = 1000;
// "GPU-" and the first eight digits of the UUID.
constexpr std::size_t kShownUuidLength = 12;
}  // namespace

bool is_memory(GpuMetric metric) {
  return metric >= GpuMetric::MemoryUsed && metric <= GpuMetric::OwnMemory;
}

std::optional<double> busy_share(const profile::GpuValues& values) {
  return values[GpuMetric::Utilization] ? values[GpuMetric::Utilization]
                                        : values[GpuMetric::OwnUtilization];
}

void GpuSummary::add(const profile::GpuReading& reading, double its_seconds) {
  device = reading.device;
  seconds += its_seconds;
  if (other_pids.size() < kMaxOtherPids)
    other_pids.insert(reading.other_pids.begin(), reading.other_pids.end());
  for (std::size_t index = 0; index < profile::kGpuMetricCount; ++index) {
    const auto& now = reading.values.values[index];
    if (!now || its_seconds <= 0) continue;
    auto& value = values.values[index];
    const double before = value.value_or(0);
    known_for_[index] += its_seconds;
    value = is_memory(static_cast<GpuMetric>(index))
                ? std::max(before, *now)
                : before + (*now - before) * its_seconds / known_for_[index];
  }
}

void GpuSummary::join(const GpuSummary& other) {
  const profile::GpuValues own = values;
  if (other.seconds > seconds)
    std::tie(device, seconds, values) = std::tie(other.device, other.seconds, other.values);
  for (const GpuMetric metric : {GpuMetric::OwnMemory, GpuMetric::OwnUtilization}) {
    if (own[metric] || other.values[metric])
      values[metric] = own[metric].value_or(0) + other.values[metric].value_or(0);
  }
  if (auto& share = values[GpuMetric::OwnUtilization]) share = std::min(*share, 100.0);
  ranks.insert(ranks.end(), other.ranks.begin(), other.ranks.end());
  other_pids.insert(other.other_pids.begin(), other.other_pids.end());
}

void join_into(std::vector<GpuSummary>& all, const GpuSummary& more) {
  const auto same = std::ranges::find_if(all, [&](const GpuSummary& gpu) {
    return gpu.device.uuid == more.device.uuid && gpu.host == more.host;
  });
  if (same == all.end()) return all.push_back(more);
  same->join(more);
}

std::string GpuSummary::title() const {
  return fmt::format("{} ({})", device.name, device.uuid.substr(0, kShownUuidLength));
}

std::string GpuSummary::text(GpuMetric metric) const {
  const auto& value = values[metric];
  if (!value) return "n/a";
  if (metric == GpuMetric::Power) return fmt::format("{:.0f} W", *value);
  return is_memory(metric) ? bytes_text(*value) : fmt::format("{:.0f}%", *value);
}

}  // namespace pysample::analysis
