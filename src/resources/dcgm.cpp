#include "dcgm.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstring>
#include <numeric>
#include <random>

namespace pysample::resources {
namespace {

constexpr std::uintptr_t kAllGpus = 0x7FFFFFFF;
constexpr int kEmptyGroup = 1;
constexpr unsigned short kUuidField = 54;
constexpr unsigned short kFirstProfilingField = 1002;
constexpr long long kUpdateMicros = 200'000;
// How much history the daemon keeps for each field. Only the latest value is read.
constexpr double kKeepSeconds = 10.0;
constexpr int kKeepSamples = 2;
constexpr int kAtLimit = -24;
constexpr const char* kFull = "DCGM's daemon has no room for more groups; profile fewer ranks";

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

// The daemon refuses a second field group of one name, and processes in containers share pids.
Dcgm::Dcgm() : name_(fmt::format("pysample-{}-{:08x}", ::getpid(), std::random_device()())) {
  if (!call_) {
    problem_ = "DCGM is not installed";
    return;
  }
  std::array<unsigned, 256> ids{};
  int count = 0;
  if (call_("dcgmInit") != 0 || call_("dcgmConnect", "127.0.0.1", &connection_) != 0 ||
      call_("dcgmGetAllDevices", connection_, ids.data(), &count) != 0) {
    problem_ = "DCGM's daemon, nv-hostengine, does not answer";
    return;
  }
  if (!watch(kAllGpus, {kUuidField})) {
    problem_ = is_full_ ? kFull : "DCGM does not say which card is which";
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
  unwatch();
}

// The daemon drops a connection's groups and watches with it.
Dcgm::~Dcgm() {
  if (connection_ != 0) call_("dcgmDisconnect", connection_);
}

bool Dcgm::is_created(int result) {
  is_full_ = result == kAtLimit;
  return result == 0;
}

void Dcgm::unwatch() {
  if (!watch_) return;
  call_("dcgmUnwatchFields", connection_, watch_->group, watch_->field_group);
  call_("dcgmFieldGroupDestroy", connection_, watch_->field_group);
  watch_.reset();
}

bool Dcgm::watch(Handle group, std::vector<unsigned short> fields) {
  unwatch();
  Handle field_group = 0;
  if (!is_created(call_("dcgmFieldGroupCreate", connection_, static_cast<int>(fields.size()),
                        fields.data(), name_.c_str(), &field_group)))
    return false;
  if (call_("dcgmWatchFields", connection_, group, field_group, kUpdateMicros, kKeepSeconds,
            kKeepSamples) != 0) {
    call_("dcgmFieldGroupDestroy", connection_, field_group);
    return false;
  }
  watch_ = {group, field_group};
  return true;
}

void Dcgm::start(Device& device) {
  device.is_asked = true;
  if (!group_) {
    Handle group = 0;
    if (!is_created(call_("dcgmGroupCreate", connection_, kEmptyGroup, name_.c_str(), &group)))
      return;
    group_ = group;
  }
  const Handle group = *group_;
  unwatch();
  call_("dcgmGroupAddDevice", connection_, group, device.id);
  fields_.resize(profile::kProfilingMetricCount);
  std::iota(fields_.begin(), fields_.end(), kFirstProfilingField);
  if (watch(group, fields_)) return;
  // A watch fails if the card lacks any of its fields, so each field is tried alone.
  std::erase_if(fields_, [&](unsigned short field) { return !watch(group, {field}); });
  if (!fields_.empty() && !watch(group, fields_)) fields_.clear();
}

std::string Dcgm::read(const std::string& uuid, profile::GpuValues& values) {
  if (!problem_.empty()) return problem_;
  const auto found = devices_.find(uuid);
  if (found == devices_.end()) return "DCGM does not list this card";
  Device& device = found->second;
  if (!device.is_asked) start(device);
  std::vector<FieldValue> latest(fields_.size());
  if (latest.empty() && is_full_) return kFull;
  if (latest.empty())
    return "DCGM refuses to profile this card, or another profiler holds its counters";
  if (call_("dcgmGetLatestValuesForFields", connection_, static_cast<int>(device.id),
            fields_.data(), static_cast<unsigned>(latest.size()), latest.data()) != 0) {
    return "DCGM has stopped answering";
  }
  for (std::size_t index = 0; index < latest.size(); ++index) {
    // DCGM marks a missing value with a huge number, whereas a real share is at most about 1.
    constexpr double kShareLimit = 2;
    const double share = latest[index].real;
    if (latest[index].status == 0 && share >= 0 && share < kShareLimit)
      values.profiling(fields_[index] - kFirstProfilingField) = 100 * std::min(share, 1.0);
  }
  return {};
}

}  // namespace pysample::resources
