// A stand-in for libdcgm.so and its daemon, after dcgm_agent.h and dcgm_structs.h. It opens no
// socket.
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <map>
#include <set>

#include "state.hpp"

namespace {

using Handle = std::uintptr_t;

enum Status {
  kOk = 0,
  kBadParameter = -1,
  kUninitialised = -10,
  kNotWatched = -16,
  kNotConnected = -21,
  kAtLimit = -24,
  kProfilingNotSupported = -36
};
constexpr Handle kAllGpus = 0x7FFFFFFF, kConnection = 77;
constexpr unsigned short kUuidField = 54;
constexpr double kBlank = 140737488355328.0;

struct FieldValue {
  unsigned version;
  unsigned short field, type;
  int status;
  std::int64_t timestamp;
  union {
    double real;
    std::array<char, 4096> blob;
  };
};

const char* key_of(unsigned short field) {
  constexpr std::array kKeys{"sm_active",       "sm_occupancy",     "pipe_tensor_active",
                             "dram_active",     "pipe_fp64_active", "pipe_fp32_active",
                             "pipe_fp16_active"};
  return kKeys.at(field - 1002);
}

// The daemon's numbers are not NVML's.
unsigned index_of(unsigned id) { return kDevices - 1 - id; }

bool is_initialised = false;
std::map<Handle, std::set<unsigned>> groups{{kAllGpus, {0, 1}}};
std::map<Handle, std::vector<unsigned short>> field_groups;
std::set<std::pair<unsigned, unsigned short>> watched;
Handle last_handle = 0;

}  // namespace

extern "C" {

int dcgmInit() {
  is_initialised = true;
  return kOk;
}

int dcgmConnect(const char* /*address*/, Handle* connection) {
  if (!is_initialised) return kUninitialised;
  if (number("daemon") == 0) return kNotConnected;
  *connection = kConnection;
  return kOk;
}

int dcgmDisconnect(Handle /*connection*/) { return kOk; }
int dcgmUpdateAllFields(Handle /*connection*/, int /*waits*/) { return kOk; }

int dcgmGetAllDevices(Handle /*connection*/, unsigned* ids, int* count) {
  for (unsigned id = 0; id < kDevices; ++id) ids[id] = id;
  *count = kDevices;
  return kOk;
}

int dcgmGroupCreate(Handle /*connection*/, int type, const char* /*name*/, Handle* group) {
  groups[*group = ++last_handle] = type == 1 ? std::set<unsigned>() : groups[kAllGpus];
  return kOk;
}

int dcgmGroupAddDevice(Handle /*connection*/, Handle group, unsigned id) {
  return groups.at(group).insert(id).second ? kOk : kBadParameter;
}

int dcgmFieldGroupCreate(Handle /*connection*/, int count, unsigned short* fields, const char* name,
                         Handle* group) {
  // A process with the same pid, in another container, has taken this name.
  if (name == "pysample-" + std::to_string(::getpid())) return kBadParameter;
  if (static_cast<double>(field_groups.size()) >= number("free_groups", 1)) return kAtLimit;
  field_groups[*group = ++last_handle].assign(fields, fields + count);
  return kOk;
}

int dcgmFieldGroupDestroy(Handle /*connection*/, Handle group) {
  return field_groups.erase(group) == 1 ? kOk : kBadParameter;
}

int dcgmWatchFields(Handle /*connection*/, Handle group, Handle fields, long long /*micros*/,
                    double /*age*/, int /*samples*/) {
  for (const unsigned short field : field_groups.at(fields)) {
    if (field != kUuidField && numbers(key_of(field)).empty()) return kProfilingNotSupported;
  }
  for (const unsigned id : groups.at(group)) {
    for (const unsigned short field : field_groups.at(fields)) watched.emplace(id, field);
  }
  return kOk;
}

int dcgmUnwatchFields(Handle /*connection*/, Handle group, Handle fields) {
  for (const unsigned id : groups.at(group)) {
    for (const unsigned short field : field_groups.at(fields)) watched.erase({id, field});
  }
  return kOk;
}

int dcgmGetLatestValuesForFields(Handle connection, int id, const unsigned short* fields,
                                 unsigned count, FieldValue* values) {
  if (connection != kConnection || number("daemon") == 0) return kNotConnected;
  for (unsigned at = 0; at < count; ++at) {
    FieldValue& value = values[at] = {
        .field = fields[at], .status = watched.contains({id, fields[at]}) ? kOk : kNotWatched};
    if (value.field == kUuidField) {
      std::snprintf(value.blob.data(), value.blob.size(), "%s", kUuids[index_of(id)]);
      continue;
    }
    const double percent = index_of(id) == kUsedDevice ? number(key_of(value.field)) : 0;
    value.real = percent >= 0 ? percent / 100 : kBlank;
  }
  return kOk;
}
}
