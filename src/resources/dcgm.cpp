#include "dcgm.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <numeric>

namespace pysample::resources {
namespace {

constexpr std::uintptr_t kAllGpus = 0x7FFFFFFF;
constexpr int kEmptyGroup = 1;
constexpr unsigned short kUuidField = 54;
constexpr unsigned short kFirstProfilingField = 1002;
constexpr long long kUpdateMicros = 200'000;

struct FieldValue {
  unsigned version;
  unsigned short field, type;
  int status;
  std::int64_t timestamp;
  union {
    double real;
    std::array<char, 4096> text;
  };
};

}  // namespace

Dcgm::Dcgm() {
  if (!call_) {
    problem_ = "DCGM is not installed";
    return;
  }
  std::array<unsigned, 256> ids{};
  int count = 0;
  if (call_("dcgmInit") != 0 || call_("dcgmConnect", "127.0.0.1", &connection_) != 0 ||
      call_("dcgmGetAllDevices", connection_, ids.data(), &count) != 0 ||
      !watch(kAllGpus, {kUuidField})) {
    problem_ = "DCGM's daemon, nv-hostengine, does not answer";
    return;
  }
  call_("dcgmUpdateAllFields", connection_, 1);
  for (int index = 0; index < std::min<int>(count, ids.size()); ++index) {
    unsigned short field = kUuidField;
    FieldValue uuid{};
    if (call_("dcgmGetLatestValuesForFields", connection_, static_cast<int>(ids[index]), &field, 1U,
              &uuid) != 0 ||
        uuid.status != 0)
      continue;
    devices_[std::string(uuid.text.data(), ::strnlen(uuid.text.data(), uuid.text.size()))].id =
        ids[index];
  }
}

// The daemon drops a connection's groups and watches with it.
Dcgm::~Dcgm() {
  if (connection_ != 0) call_("dcgmDisconnect", connection_);
}

bool Dcgm::watch(Handle group, std::vector<unsigned short> fields) {
  const std::string name = fmt::format("pysample-{}-{}", ::getpid(), ++names_made_);
  Handle field_group = 0;
  if (call_("dcgmFieldGroupCreate", connection_, static_cast<int>(fields.size()), fields.data(),
            name.c_str(), &field_group) != 0)
    return false;
  if (call_("dcgmWatchFields", connection_, group, field_group, kUpdateMicros, 10.0, 2) == 0)
    return true;
  call_("dcgmFieldGroupDestroy", connection_, field_group);
  return false;
}

void Dcgm::start(Device& device) {
  device.is_asked = true;
  Handle group = 0;
  if (call_("dcgmGroupCreate", connection_, kEmptyGroup,
            fmt::format("pysample-{}", ::getpid()).c_str(), &group) != 0 ||
      call_("dcgmGroupAddDevice", connection_, group, device.id) != 0) {
    return;
  }
  std::vector<unsigned short> all(profile::kProfilingMetricCount);
  std::iota(all.begin(), all.end(), kFirstProfilingField);
  // One field that the card lacks fails them all.
  const bool has_all = watch(group, all);
  for (const unsigned short field : all) {
    if (has_all || watch(group, {field})) device.fields.push_back(field);
  }
}

std::string Dcgm::read(const std::string& uuid, profile::GpuValues& values) {
  if (!problem_.empty()) return problem_;
  const auto found = devices_.find(uuid);
  if (found == devices_.end()) return "DCGM does not list this card";
  Device& device = found->second;
  if (!device.is_asked) start(device);
  std::vector<FieldValue> latest(device.fields.size());
  if (latest.empty())
    return "DCGM refuses to profile this card, or another profiler holds its counters";
  if (call_("dcgmGetLatestValuesForFields", connection_, static_cast<int>(device.id),
            device.fields.data(), static_cast<unsigned>(latest.size()), latest.data()) != 0) {
    return "DCGM has stopped answering";
  }
  for (std::size_t index = 0; index < latest.size(); ++index) {
    // Its marks for a missing value are huge numbers.
    const double share = latest[index].real;
    if (latest[index].status == 0 && share >= 0 && share < 2)
      values.profiling(device.fields[index] - kFirstProfilingField) = 100 * std::min(share, 1.0);
  }
  return {};
}

}  // namespace pysample::resources
