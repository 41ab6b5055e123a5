// A stand-in for libnvidia-ml.so.1. The real nvml.h checks its signatures, and pysample's structs.
#include <nvml.h>

#include <chrono>
#include <cstddef>
#include <cstdio>
#include <map>
#include <thread>

#include "nvml_types.hpp"
#include "state.hpp"

namespace ours = pysample::resources::nvml;

#define SAME_FIELD(our_type, our_field, type, field)                            \
  static_assert(offsetof(ours::our_type, our_field) == offsetof(type, field) && \
                sizeof(ours::our_type::our_field) == sizeof(type::field))

static_assert(sizeof(ours::Utilization) == sizeof(nvmlUtilization_t));
SAME_FIELD(Utilization, gpu, nvmlUtilization_t, gpu);
static_assert(sizeof(ours::Memory) == sizeof(nvmlMemory_t));
SAME_FIELD(Memory, total, nvmlMemory_t, total);
SAME_FIELD(Memory, used, nvmlMemory_t, used);
static_assert(sizeof(ours::MemoryV2) == sizeof(nvmlMemory_v2_t) &&
              ours::MemoryV2{}.version == nvmlMemory_v2);
SAME_FIELD(MemoryV2, total, nvmlMemory_v2_t, total);
SAME_FIELD(MemoryV2, used, nvmlMemory_v2_t, used);
static_assert(sizeof(ours::Process) == sizeof(nvmlProcessInfo_t) &&
              sizeof(ours::Process) == sizeof(nvmlProcessInfo_v2_t));
SAME_FIELD(Process, pid, nvmlProcessInfo_t, pid);
SAME_FIELD(Process, memory, nvmlProcessInfo_t, usedGpuMemory);
static_assert(sizeof(ours::ProcessUtilization) == sizeof(nvmlProcessUtilizationSample_t));
SAME_FIELD(ProcessUtilization, pid, nvmlProcessUtilizationSample_t, pid);
SAME_FIELD(ProcessUtilization, timestamp, nvmlProcessUtilizationSample_t, timeStamp);
SAME_FIELD(ProcessUtilization, sm, nvmlProcessUtilizationSample_t, smUtil);
static_assert(sizeof(ours::GpmSupport) == sizeof(nvmlGpmSupport_t));
SAME_FIELD(GpmSupport, is_supported, nvmlGpmSupport_t, isSupportedDevice);
static_assert(sizeof(ours::GpmMetric) == sizeof(nvmlGpmMetric_t));
SAME_FIELD(GpmMetric, id, nvmlGpmMetric_t, metricId);
SAME_FIELD(GpmMetric, result, nvmlGpmMetric_t, nvmlReturn);
SAME_FIELD(GpmMetric, value, nvmlGpmMetric_t, value);
static_assert(sizeof(ours::GpmRequest) >= sizeof(nvmlGpmMetricsGet_t) &&
              offsetof(ours::GpmRequest, metrics) == offsetof(nvmlGpmMetricsGet_t, metrics));
SAME_FIELD(GpmRequest, count, nvmlGpmMetricsGet_t, numMetrics);
static_assert(offsetof(ours::GpmRequest, earlier) == offsetof(nvmlGpmMetricsGet_t, sample1));
static_assert(offsetof(ours::GpmRequest, later) == offsetof(nvmlGpmMetricsGet_t, sample2));
static_assert(+ours::kTooSmall == +NVML_ERROR_INSUFFICIENT_SIZE &&
              +ours::kNotFound == +NVML_ERROR_NOT_FOUND &&
              +ours::kLost == +NVML_ERROR_GPU_IS_LOST &&
              +ours::kNoDriver == +NVML_ERROR_DRIVER_NOT_LOADED &&
              +ours::kNoPermission == +NVML_ERROR_NO_PERMISSION);

using Clock = std::chrono::steady_clock;

struct nvmlDevice_st {
  unsigned index;
};
struct nvmlGpmSample_st {
  Clock::time_point time;
};

namespace {

constexpr unsigned long long kGiB = 1ULL << 30;
nvmlDevice_st devices[kDevices] = {{0}, {1}};

nvmlReturn_t result_of(const char* key) { return static_cast<nvmlReturn_t>(number(key)); }
nvmlReturn_t health() { return number("lost") != 0 ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS; }
nvmlReturn_t health_without_mig() {
  return number("mig") != 0 ? NVML_ERROR_NOT_SUPPORTED : health();
}

template <typename Item, typename Make>
nvmlReturn_t list(const std::vector<double>& pids, Item* items, unsigned* count, Make make) {
  const unsigned room = *count;
  *count = pids.size();
  if (room < pids.size()) return NVML_ERROR_INSUFFICIENT_SIZE;
  for (const double pid : pids) *items++ = make(static_cast<unsigned>(pid));
  return NVML_SUCCESS;
}

struct ProcessEntry {
  nvmlProcessInfo_t info;
#ifdef EARLY_R535
  unsigned long long protected_memory = 0;
#endif
};

nvmlReturn_t list_processes(const char* key, nvmlDevice_t device, unsigned* count, void* entries) {
  if (health() != NVML_SUCCESS) return health();
  const unsigned long long memory =
      number("hides_memory") != 0 ? NVML_VALUE_NOT_AVAILABLE : 2 * kGiB;
  return list(device->index == kUsedDevice ? numbers(key) : std::vector<double>(),
              static_cast<ProcessEntry*>(entries), count, [&](unsigned pid) {
                return ProcessEntry{{pid, memory, 0, 0}};
              });
}

}  // namespace

nvmlReturn_t nvmlInit_v2() { return result_of("init_error"); }
nvmlReturn_t nvmlShutdown() { return NVML_SUCCESS; }

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned* count) {
  *count = static_cast<unsigned>(number("devices", kDevices));
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t* device) {
  if (index >= kDevices) return NVML_ERROR_INVALID_ARGUMENT;
  *device = &devices[index];
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char* uuid, unsigned length) {
  std::snprintf(uuid, length, "%s", kUuids[device->index]);
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t /*device*/, char* name, unsigned length) {
  std::snprintf(name, length, "Stand-in GPU");
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t /*device*/, unsigned* current, unsigned* pending) {
  *current = *pending = NVML_DEVICE_MIG_ENABLE;
  return number("mig") != 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t* utilization) {
  std::this_thread::sleep_for(std::chrono::duration<double>(number("delay")));
  *utilization = {device->index == kUsedDevice ? static_cast<unsigned>(number("utilization")) : 0,
                  0};
  return health_without_mig();
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t /*device*/, nvmlMemory_t* memory) {
  *memory = {.total = 80 * kGiB, .free = 71 * kGiB, .used = 9 * kGiB};
  return health();
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t /*device*/, nvmlMemory_v2_t* memory) {
  if (memory->version != nvmlMemory_v2) return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  *memory = {.version = memory->version,
             .total = 80 * kGiB,
             .reserved = kGiB,
             .free = 71 * kGiB,
             .used = 8 * kGiB};
  return health();
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t /*device*/, unsigned* power) {
  *power = 123'000;
  return result_of("power_error");
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                     nvmlProcessInfo_t* infos) {
  return list_processes("pids", device, count, infos);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned* count,
                                                        nvmlProcessInfo_t* infos) {
  return list_processes("mps_pids", device, count, infos);
}

nvmlReturn_t nvmlDeviceGetConfComputeMemSizeInfo(nvmlDevice_t /*device*/,
                                                 nvmlConfComputeMemSizeInfo_t* /*memInfo*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}

#ifndef EARLY_R535
nvmlReturn_t nvmlDeviceGetRunningProcessDetailList(nvmlDevice_t /*device*/,
                                                   nvmlProcessDetailList_t* /*plist*/) {
  return NVML_ERROR_NOT_SUPPORTED;
}
#endif

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t* utilization,
                                             unsigned* count,
                                             unsigned long long lastSeenTimeStamp) {
  if (health_without_mig() != NVML_SUCCESS) return health_without_mig();
  const std::vector<double> pids = numbers("pids");
  // The driver makes fewer samples than pysample asks for.
  static Clock::time_point next;
  if (device->index != kUsedDevice || pids.empty() || number("utilization") == 0 ||
      Clock::now() < next)
    return NVML_ERROR_NOT_FOUND;
  if (*count >= pids.size()) next = Clock::now() + std::chrono::milliseconds(700);
  const auto share =
      static_cast<unsigned>(number("utilization") / static_cast<double>(pids.size()));
  return list(pids, utilization, count, [&](unsigned pid) {
    return nvmlProcessUtilizationSample_t{pid, lastSeenTimeStamp + 1, share, 0, 0, 0};
  });
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t /*device*/, nvmlGpmSupport_t* support) {
  support->isSupportedDevice = static_cast<unsigned>(number("gpm", 1));
  return support->version == NVML_GPM_SUPPORT_VERSION ? NVML_SUCCESS
                                                      : NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t* sample) {
  *sample = new nvmlGpmSample_st;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample) {
  delete sample;
  return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t /*device*/, nvmlGpmSample_t sample) {
  sample->time = Clock::now();
  return result_of("gpm_error");
}

nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t* metricsGet) {
  if (metricsGet->version != NVML_GPM_METRICS_GET_VERSION)
    return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
  if (metricsGet->sample2->time - metricsGet->sample1->time <= std::chrono::milliseconds(100))
    return NVML_ERROR_INVALID_ARGUMENT;
  const std::map<unsigned, const char*> keys{
      {NVML_GPM_METRIC_SM_UTIL, "sm_active"},
      {NVML_GPM_METRIC_SM_OCCUPANCY, "sm_occupancy"},
      {NVML_GPM_METRIC_ANY_TENSOR_UTIL, "pipe_tensor_active"},
      {NVML_GPM_METRIC_DRAM_BW_UTIL, "dram_active"},
      {NVML_GPM_METRIC_FP64_UTIL, "pipe_fp64_active"},
      {NVML_GPM_METRIC_FP32_UTIL, "pipe_fp32_active"},
      {NVML_GPM_METRIC_FP16_UTIL, "pipe_fp16_active"}};
  for (unsigned index = 0; index < metricsGet->numMetrics; ++index) {
    nvmlGpmMetric_t& metric = metricsGet->metrics[index];
    const std::vector<double> value =
        numbers(keys.contains(metric.metricId) ? keys.at(metric.metricId) : "");
    metric.nvmlReturn = value.empty() ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
    metric.value = value.empty() ? 0 : value.front();
  }
  return NVML_SUCCESS;
}
