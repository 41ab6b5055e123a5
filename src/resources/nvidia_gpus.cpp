#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstring>
#include <utility>

#include "dcgm.hpp"
#include "nvml_types.hpp"
#include "pysample/resources/gpus.hpp"

namespace pysample::resources {
namespace {

using profile::GpuMetric;
using Clock = std::chrono::steady_clock;

constexpr unsigned kMaxDevices = 64;
constexpr unsigned kMaxProcesses = 4096;
// The size that NVML asks for in the buffers for a device's UUID and name.
constexpr unsigned kNvmlTextBytes = 96;
// Devices that the processes do not use are searched for them only once in this many rounds.
constexpr int kSearchEvery = 5;
// GPM needs more than 100 ms between two samples, and a stale one says nothing of the present.
constexpr std::chrono::milliseconds kShortestSpan{110}, kLongestSpan{2000};
// The driver may sample the processes only once a second.
constexpr std::chrono::milliseconds kSharesLast{1200};

struct Device {
  void* handle = nullptr;
  profile::GpuDevice description;
  bool has_gpm = false, is_mig = false, is_lost = false, has_mps_clients = false;
  std::array<void*, 2> samples{};  // The earlier, then the later.
  Clock::time_point sampled, shares_sampled;
  std::uint64_t last_timestamp = 0;

  // The last rounds in which the device's processes were listed and its figures read.
  int listed_in = 0, read_in = 0;
  std::optional<std::vector<nvml::Process>> processes;
  std::optional<std::map<std::uint32_t, double>> shares;
  profile::GpuValues values;
  std::bitset<profile::kGpuMetricCount> ever_given;
  std::string why_no_profiling;
};

}  // namespace

struct NvidiaGpus::State {
  Library call{"libnvidia-ml.so.1"};
  bool is_initialised = false;
  std::string problem;
  std::vector<Device> devices;
  std::unique_ptr<Dcgm> dcgm;
  int round = 0;

  void add_device(unsigned index) {
    Device device;
    std::array<char, 128> uuid{}, name{};
    if (call("nvmlDeviceGetHandleByIndex_v2", index, &device.handle) != 0) return;
    call("nvmlDeviceGetUUID", device.handle, uuid.data(), kNvmlTextBytes);
    call("nvmlDeviceGetName", device.handle, name.data(), kNvmlTextBytes);
    device.description = {uuid[0] != 0 ? uuid.data() : fmt::format("GPU {}", index), name.data()};
    unsigned mig = 0, pending = 0;
    device.is_mig = call("nvmlDeviceGetMigMode", device.handle, &mig, &pending) == 0 && mig != 0;
    nvml::GpmSupport support{};
    device.has_gpm = call("nvmlGpmQueryDeviceSupport", device.handle, &support) == 0 &&
                     support.is_supported != 0 &&
                     std::ranges::all_of(device.samples, [this](void*& sample) {
                       return call("nvmlGpmSampleAlloc", &sample) == 0;
                     });
    devices.push_back(std::move(device));
  }

  // Asks with more room until the list fits.
  template <typename Item, typename Ask>
  static int fill(std::vector<Item>& items, Ask ask) {
    int result = nvml::kTooSmall;
    for (unsigned room = 64; result == nvml::kTooSmall && room <= kMaxProcesses; room *= 8) {
      items.assign(room, {});
      unsigned count = room;
      result = ask(items.data(), &count);
      items.resize(result == nvml::kSuccess ? std::min(count, room) : 0);
    }
    return result;
  }

  // NVIDIA lengthened the entries as it added the first of these functions, and took that back as
  // it added the second.
  [[nodiscard]] bool writes_long_entries() const {
    return call.has("nvmlDeviceGetConfComputeMemSizeInfo") &&
           !call.has("nvmlDeviceGetRunningProcessDetailList");
  }

  // Appends the list that the newest version of `function` gives.
  int append_processes(const std::string& function, const Device& device,
                       std::vector<nvml::Process>& processes) const {
    const bool has_v3 = call.has((function + "_v3").c_str());
    // There is room for long entries in any case, so that no driver can write past the buffer.
    std::vector<nvml::LongProcess> entries;
    const int result = fill(entries, [&](void* items, unsigned* count) {
      return call((function + (has_v3 ? "_v3" : "_v2")).c_str(), device.handle, count, items);
    });
    const std::size_t size =
        has_v3 && writes_long_entries() ? sizeof(nvml::LongProcess) : sizeof(nvml::Process);
    for (std::size_t index = 0; index < entries.size(); ++index) {
      std::memcpy(&processes.emplace_back(), &std::as_bytes(std::span(entries))[index * size],
                  sizeof(nvml::Process));
    }
    return result;
  }

  void list_processes(Device& device) const {
    if (std::exchange(device.listed_in, round) == round) return;
    std::vector<nvml::Process> processes, clients;
    const int result = append_processes("nvmlDeviceGetComputeRunningProcesses", device, processes);
    append_processes("nvmlDeviceGetMPSComputeRunningProcesses", device, clients);
    device.has_mps_clients = !clients.empty();
    for (const nvml::Process& client : clients) {
      if (std::ranges::count(processes, client.pid, &nvml::Process::pid) == 0)
        processes.push_back(client);
    }
    if (result == nvml::kLost) device.is_lost = true;
    // A lost device keeps its last list of processes, so that their recordings report the loss.
    if (!device.is_lost)
      device.processes =
          result == nvml::kSuccess ? std::optional(std::move(processes)) : std::nullopt;
  }

  void read_shares(Device& device) const {
    std::vector<nvml::ProcessUtilization> samples;
    const int result = fill(samples, [&](nvml::ProcessUtilization* items, unsigned* count) {
      return call("nvmlDeviceGetProcessUtilization", device.handle, items, count,
                  static_cast<unsigned long long>(device.last_timestamp));
    });
    if (result == nvml::kSuccess) device.shares_sampled = Clock::now();
    if (result == nvml::kNotFound && device.values[GpuMetric::Utilization].value_or(0) > 0 &&
        Clock::now() - device.shares_sampled < kSharesLast)
      return;
    device.shares.reset();
    if (result != nvml::kSuccess && result != nvml::kNotFound) return;
    auto& shares = device.shares.emplace();
    std::ranges::sort(samples, {}, &nvml::ProcessUtilization::timestamp);
    for (const auto& sample : samples) {
      if (sample.sm <= 100) shares[sample.pid] = sample.sm;
      device.last_timestamp = sample.timestamp;
    }
  }

  std::string read_gpm(Device& device) const {
    const auto span = Clock::now() - device.sampled;
    if (span < kShortestSpan) return {};
    std::swap(device.samples[0], device.samples[1]);
    int result = call("nvmlGpmSampleGet", device.handle, device.samples[1]);
    device.sampled = result == nvml::kSuccess ? Clock::now() : Clock::time_point();
    if (result == nvml::kSuccess && span < kLongestSpan) {
      const auto request = std::make_unique<nvml::GpmRequest>();
      request->count = nvml::kGpmMetrics.size();
      request->earlier = device.samples[0];
      request->later = device.samples[1];
      for (std::size_t index = 0; index < request->count; ++index)
        request->metrics[index].id = nvml::kGpmMetrics[index];
      result = call("nvmlGpmMetricsGet", request.get());
      for (std::size_t index = 0; index < request->count && result == nvml::kSuccess; ++index) {
        const nvml::GpmMetric& metric = request->metrics[index];
        if (metric.result == nvml::kSuccess && std::isfinite(metric.value) && metric.value >= 0)
          device.values.profiling(index) = metric.value;
      }
    }
    if (result == nvml::kSuccess) return {};
    return result == nvml::kNoPermission ? "the driver keeps GPM for administrators"
                                         : fmt::format("GPM failed with NVML error {}", result);
  }

  void read_device(Device& device) {
    if (std::exchange(device.read_in, round) == round) return;
    profile::GpuValues& values = device.values = {};
    nvml::Utilization utilization{};
    const int result = call("nvmlDeviceGetUtilizationRates", device.handle, &utilization);
    if (result == nvml::kLost) device.is_lost = true;
    if (device.is_lost) return;
    if (result == nvml::kSuccess) values[GpuMetric::Utilization] = utilization.gpu;
    // Like nvidia-smi, without what the driver reserves.
    if (nvml::MemoryV2 memory{}; call("nvmlDeviceGetMemoryInfo_v2", device.handle, &memory) == 0) {
      values[GpuMetric::MemoryUsed] = memory.used;
      values[GpuMetric::MemoryTotal] = memory.total;
    } else if (nvml::Memory older{}; call("nvmlDeviceGetMemoryInfo", device.handle, &older) == 0) {
      values[GpuMetric::MemoryUsed] = older.used;
      values[GpuMetric::MemoryTotal] = older.total;
    }
    if (unsigned milliwatts = 0; call("nvmlDeviceGetPowerUsage", device.handle, &milliwatts) == 0)
      values[GpuMetric::Power] = milliwatts / 1000.0;
    read_shares(device);
    if (device.has_gpm) {
      device.why_no_profiling = read_gpm(device);
      return;
    }
    if (!dcgm) dcgm = std::make_unique<Dcgm>();
    const std::string why = dcgm->read(device.description.uuid, values);
    device.why_no_profiling =
        why.empty() ? why
                    : "this card or driver has no GPM, which needs Hopper or newer, and " + why;
  }
};

NvidiaGpus::NvidiaGpus() : state_(std::make_unique<State>()) {
  State& state = *state_;
  const int result = state.call("nvmlInit_v2");
  state.is_initialised = result == nvml::kSuccess;
  unsigned count = 0;
  if (state.is_initialised) state.call("nvmlDeviceGetCount_v2", &count);
  for (unsigned index = 0; index < std::min(count, kMaxDevices); ++index) state.add_device(index);
  if (!state.call) {
    state.problem = "NVIDIA's driver library, libnvidia-ml.so.1, is not installed";
  } else if (!state.is_initialised) {
    state.problem = result == nvml::kNoDriver
                        ? "NVIDIA's driver is not loaded"
                        : fmt::format("NVML failed to start, with error {}", result);
  } else if (state.devices.empty()) {
    state.problem = "NVML shows no GPU to this job";
  }
}

NvidiaGpus::~NvidiaGpus() {
  for (const Device& device : state_->devices) {
    for (void* sample : device.samples) {
      if (sample != nullptr) state_->call("nvmlGpmSampleFree", sample);
    }
  }
  if (state_->is_initialised) state_->call("nvmlShutdown");
}

const std::string& NvidiaGpus::problem() const { return state_->problem; }
void NvidiaGpus::begin_round() { ++state_->round; }

namespace {

bool is_among(std::uint32_t pid, std::span<const pid_t> pids) {
  return std::ranges::count(pids, static_cast<pid_t>(pid)) > 0;
}

bool hosts(const Device& device, std::span<const pid_t> pids) {
  return device.processes &&
         std::ranges::any_of(*device.processes, [&](const nvml::Process& process) {
           return is_among(process.pid, pids);
         });
}

// Whether some metric has never had a value, and none of the other notes explains why.
bool has_unexplained_gap(const Device& device, bool is_listed) {
  auto settled = device.ever_given;
  const auto settle = [&](GpuMetric first, std::size_t count) {
    while (count-- > 0) settled.set(static_cast<std::size_t>(first) + count);
  };
  if (!device.why_no_profiling.empty()) settle(GpuMetric::SmActive, profile::kProfilingMetricCount);
  if (device.is_mig) settle(GpuMetric::Utilization, 1);
  if (device.is_mig || !is_listed) settle(GpuMetric::OwnUtilization, 1);
  if (!is_listed) settle(GpuMetric::OwnMemory, 1);
  return !settled.all();
}

profile::GpuReading reading_for(Device& device, std::span<const pid_t> pids) {
  profile::GpuReading reading{device.description, device.values};
  if (device.is_lost) {
    reading.device.note = "The device was lost during the run.";
    return reading;
  }
  const bool is_listed = hosts(device, pids);
  for (const nvml::Process& process : device.processes.value_or(std::vector<nvml::Process>())) {
    auto& memory = reading.values[GpuMetric::OwnMemory];
    if (!is_among(process.pid, pids)) reading.other_pids.push_back(process.pid);
    if (is_among(process.pid, pids) && process.memory != UINT64_MAX)
      memory = memory.value_or(0) + static_cast<double>(process.memory);
  }
  if (is_listed && device.shares) {
    double own = 0;
    bool has_unlisted_pids = false;
    for (const auto& [pid, share] : *device.shares) {
      own += is_among(pid, pids) ? share : 0;
      has_unlisted_pids = has_unlisted_pids || !hosts(device, std::array{static_cast<pid_t>(pid)});
    }
    // In a container, some drivers list processes by the container's pids and utilisation by the
    // host's. A share of 0 is therefore trusted only if the two lists agree. Under MPS, the work
    // of all clients may count as their server's.
    if (own > 0 || (!has_unlisted_pids && !device.has_mps_clients))
      reading.values[GpuMetric::OwnUtilization] = std::min(own, 100.0);
  }
  std::vector<std::string> notes;
  if (device.is_mig)
    notes.emplace_back(
        "It is split by MIG: NVML gives no utilisation, and the figures are of the whole card.");
  if (!device.why_no_profiling.empty())
    notes.push_back(fmt::format("SM activity, occupancy and the pipes are missing: {}.",
                                device.why_no_profiling));
  if (!is_listed)
    notes.emplace_back(
        "NVML does not list this program on it, as in a container, where it gives the host's pids; "
        "so its own share is unknown.");
  for (std::size_t index = 0; index < profile::kGpuMetricCount; ++index) {
    if (reading.values.values[index]) device.ever_given.set(index);
  }
  if (has_unexplained_gap(device, is_listed))
    notes.push_back(fmt::format("The card or its driver does not measure the {}missing figures.",
                                notes.empty() ? "" : "other "));
  reading.device.note = fmt::to_string(fmt::join(notes, " "));
  return reading;
}

}  // namespace

std::vector<profile::GpuReading> NvidiaGpus::read(std::span<const pid_t> pids) {
  State& state = *state_;
  const auto is_own = [&](const Device& device) { return hosts(device, pids); };
  const auto is_in_use = [](const Device& device) {
    return !device.processes || !device.processes->empty();
  };
  const bool searches =
      state.round % kSearchEvery == 1 || std::ranges::none_of(state.devices, is_own);
  for (Device& device : state.devices) {
    if (searches || is_own(device)) state.list_processes(device);
  }
  const bool is_listed = std::ranges::any_of(state.devices, is_own);
  const bool is_any_in_use = std::ranges::any_of(state.devices, is_in_use);
  std::vector<profile::GpuReading> readings;
  for (Device& device : state.devices) {
    if (is_listed ? !is_own(device) : is_any_in_use && !is_in_use(device)) continue;
    state.read_device(device);
    readings.push_back(reading_for(device, pids));
  }
  return readings;
}

}  // namespace pysample::resources
