// A GPU that has nothing to do, or that only looks busy.
#include "finders.hpp"

namespace pysample::analysis {
namespace {

using profile::GpuMetric;

// A GPU counts as idle if it is busy for at most this percentage of the time, and if the samples
// account for much of the idle time.
constexpr double kMostBusyPercentIfIdle = 65;
constexpr std::size_t kMostIdleLines = 3;
// A GPU only looks busy if its utilisation is at least this percentage, while its SMs are active
// for at most this share of that.
constexpr double kLeastPercentToLookBusy = 60;
constexpr double kMostActiveShareIfUnderused = 0.5;
// Jobs that share a card should together take no more than this share of its memory and this
// percentage of its SMs' time. Each job needs CPU cores too, so only a few jobs are suggested.
constexpr double kUsableMemoryShare = 0.95;
constexpr double kEfficientSmPercent = 80;
constexpr double kMostJobsOnCard = 8;
// The finding names the line that waits longest for the GPU. A line's own time is divided by this,
// so that it decides only if no line waits.
constexpr double kOwnTimeDivisor = 100;

double idle_time(const RankSummary& rank) { return rank.total(&SiteCost::gpu_idle); }
double watched_time(const RankSummary& rank) {
  return rank.gpus.empty() ? 0 : std::ranges::max(rank.gpus, {}, &GpuSummary::seconds).seconds;
}

Ranks users_of(const Job& job, const std::vector<GpuSummary>& gpus) {
  return select(job, [&](const RankSummary& rank) {
    return std::ranges::any_of(rank.gpus, [&](const GpuSummary& own) {
      return std::ranges::any_of(gpus, [&](const GpuSummary& gpu) {
        return gpu.device.uuid == own.device.uuid && gpu.host == own.host;
      });
    });
  });
}

bool is_listed(const GpuSummary& gpu) {
  return gpu.values[GpuMetric::OwnMemory] || gpu.values[GpuMetric::OwnUtilization];
}

// In a container the driver does not say which device the program uses. A device then counts as the
// program's if the program has waited for a GPU, and some process has used this device.
bool may_be_own(const Job& job, const GpuSummary& gpu) {
  const auto waiting = [](const RankSummary& rank) { return rank.time[Activity::Gpu]; };
  return is_listed(gpu) || (sum(users_of(job, {gpu}), waiting) > 0 &&
                            (!gpu.other_pids.empty() || busy_share(gpu.values).value_or(0) > 0));
}

const char* caveat(const std::vector<GpuSummary>& gpus) {
  return std::ranges::all_of(gpus, is_listed)
             ? ""
             : " The driver does not say whose work is on the card, so it may be another job's.";
}

std::string name_of(const std::vector<GpuSummary>& gpus) {
  return gpus.size() == 1 ? gpus.front().title()
                          : fmt::format("{}, like {},", gpus.front().title(),
                                        counted(gpus.size() - 1, "other GPU"));
}

void find_idle(const Job& job, std::vector<GpuSummary> gpus, Findings& findings) {
  // AMD's driver does not count compute work, so its GPUs look idle even when they are busy.
  std::erase_if(gpus, [](const GpuSummary& gpu) {
    return busy_share(gpu.values).value_or(100) > kMostBusyPercentIfIdle ||
           gpu.device.name == "amdgpu";
  });
  const Ranks ranks = users_of(job, gpus);
  if (ranks.empty() || mean(ranks, idle_time) < kLeastLoss * mean(ranks, watched_time) ||
      !has_enough_samples(mean(ranks, idle_time) / 2, *ranks.front()))
    return;
  const SiteCosts costs = costs_by_line(ranks);
  Finding finding =
      make_finding("gpu-idle", ranks, mean(ranks, idle_time) * static_cast<double>(gpus.size()),
                   heaviest(costs, &SiteCost::gpu_idle));
  std::vector<std::pair<Site, SiteCost>> lines(costs.begin(), costs.end());
  std::ranges::stable_sort(lines, std::greater(),
                           [](const auto& line) { return line.second.gpu_idle; });
  std::vector<std::string> places;
  for (const auto& [site, cost] :
       std::span(lines).first(std::min<std::size_t>(lines.size(), kMostIdleLines))) {
    if (places.empty() || cost.gpu_idle > kLeastShare * sum(ranks, idle_time))
      places.push_back(fmt::format("{} for {}", site.name(),
                                   percent_text(cost.gpu_idle, sum(ranks, idle_time))));
  }
  finding.message = fmt::format(
      "{} does nothing for {:.0f}% of the run. Of that time, the CPU is in {}.{}", name_of(gpus),
      100 - busy_share(gpus.front().values).value_or(0), fmt::join(places, ", in "), caveat(gpus));
  finding.remedy =
      "Load and prepare data ahead, in other processes (a DataLoader's num_workers), or give the "
      "GPU larger batches.";
  finding.code = {finding.site};
  findings.push_back(std::move(finding));
}

std::string pipes_of(const GpuSummary& gpu) {
  std::vector<std::string> used;
  bool knows_any = false;
  for (const GpuMetric pipe :
       {GpuMetric::TensorActive, GpuMetric::Fp64Active, GpuMetric::Fp32Active,
        GpuMetric::Fp16Active, GpuMetric::DramActive}) {
    knows_any = knows_any || gpu.values[pipe];
    if (gpu.values[pipe].value_or(0) >= 1)
      used.push_back(fmt::format("{} {}", kGpuMetricNames.at(static_cast<std::size_t>(pipe)).label,
                                 gpu.text(pipe)));
  }
  if (!knows_any) return "";
  return used.empty() ? " No pipe reaches 1%." : fmt::format(" In use: {}.", fmt::join(used, ", "));
}

std::string room_on(const GpuSummary& gpu) {
  const double memory = gpu.values[GpuMetric::MemoryUsed].value_or(0) /
                        std::max(1.0, gpu.values[GpuMetric::MemoryTotal].value_or(0));
  if (memory == 0) return "";
  const int copies = static_cast<int>(
      std::min({kUsableMemoryShare / memory,
                kEfficientSmPercent / std::max(1.0, gpu.values[GpuMetric::SmActive].value_or(0)),
                kMostJobsOnCard}));
  return fmt::format(
      " With {} of {} in use, {}.", gpu.text(GpuMetric::MemoryUsed),
      gpu.text(GpuMetric::MemoryTotal),
      copies < 2 ? "there is no room to share the card"
                 : fmt::format("memory and SMs leave room for {} such jobs on the card", copies));
}

void find_underused(const Job& job, std::vector<GpuSummary> gpus, Findings& findings) {
  // Under MIG there is no utilisation, and then no finding.
  std::erase_if(gpus, [&](const GpuSummary& gpu) {
    const double busy = gpu.values[GpuMetric::Utilization].value_or(0);
    return busy < kLeastPercentToLookBusy ||
           gpu.values[GpuMetric::SmActive].value_or(100) > kMostActiveShareIfUnderused * busy ||
           !has_enough_samples(gpu.seconds / 2, job.ranks.front());
  });
  if (gpus.empty()) return;
  double seconds = 0;
  for (const GpuSummary& gpu : gpus)
    seconds += gpu.seconds *
               (gpu.values[GpuMetric::Utilization].value_or(0) -
                gpu.values[GpuMetric::SmActive].value_or(0)) /
               100;
  const Ranks ranks = users_of(job, gpus);
  const Site site = heaviest(costs_by_line(ranks), [](const SiteCost& cost) {
    return cost.time[Activity::Gpu] + cost.time.own() / kOwnTimeDivisor;
  });
  const GpuSummary& gpu = gpus.front();
  Finding finding = make_finding("gpu-underused", ranks, seconds, site);
  finding.message = fmt::format(
      "{} shows {} utilisation, but its SMs are active for only {} of the time, where about 80% is "
      "efficient.{}{} The CPU is mostly in {}.{}",
      name_of(gpus), gpu.text(GpuMetric::Utilization), gpu.text(GpuMetric::SmActive), pipes_of(gpu),
      room_on(gpu), site.name(), caveat(gpus));
  finding.remedy =
      "Give each kernel more work, as with larger batches, or let several jobs share the card "
      "through MPS.";
  finding.code = {finding.site};
  findings.push_back(std::move(finding));
}

}  // namespace

Findings find_gpu_waste(const Job& job) {
  Findings findings;
  std::vector<GpuSummary> gpus = job.gpus();
  std::erase_if(gpus, [&](const GpuSummary& gpu) { return !may_be_own(job, gpu); });
  find_idle(job, gpus, findings);
  find_underused(job, gpus, findings);
  return findings;
}

}  // namespace pysample::analysis
