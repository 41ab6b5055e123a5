#include <filesystem>
#include <sstream>

#include <algorithm>
#include "pysample/resources/gpus.hpp"

namespace pysample::resources {
namespace {

namespace fs = std::filesystem;
using profile::GpuMetric;

// The fields of an fdinfo file whose keys begin with "drm-", stored without that prefix.
class Usage {
 public:
  explicit Usage(const std::string& text) {
    std::istringstream lines(text);
    for (std::string key, value; std::getline(lines, key, ':') && std::getline(lines, value);) {
      if (key.starts_with("drm-"))
        fields[key.substr(4)] = value.erase(0, value.find_first_not_of(" \t"));
    }
  }

  [[nodiscard]] std::string text(const std::string& key) const {
    return fields.contains(key) ? fields.at(key) : "";
  }
  [[nodiscard]] double number(const std::string& key) const {
    const std::string value = text(key);
    return std::strtod(value.c_str(), nullptr) * (value.ends_with("KiB")   ? 1 << 10
                                                  : value.ends_with("MiB") ? 1 << 20
                                                                           : 1);
  }

  // The bytes used in the card's own memory, or in all regions if the GPU has no memory of its own.
  [[nodiscard]] std::optional<double> memory() const {
    std::optional<double> all, on_card;
    for (const auto& [key, value] : fields) {
      const std::string region = key.substr(key.find('-') + 1);
      if (!key.starts_with("resident-") &&
          !(key.starts_with("memory-") && !fields.contains("resident-" + region)))
        continue;
      all = all.value_or(0) + number(key);
      if (region.starts_with("vram") || region.starts_with("local"))
        on_card = on_card.value_or(0) + number(key);
    }
    return on_card ? on_card : all;
  }

  std::map<std::string, std::string> fields;
};

}  // namespace

bool host_has_gpu() {
  std::error_code unknown;
  return fs::exists("/dev/nvidiactl", unknown) || fs::exists("/dev/dri", unknown);
}

OpenGpus find_open_gpus(std::span<const pid_t> pids) {
  OpenGpus found;
  std::error_code error;
  for (const pid_t pid : pids) {
    for (fs::directory_iterator entry(fs::path("/proc") / std::to_string(pid) / "fd", error), end;
         !error && entry != end; entry.increment(error)) {
      std::error_code closed;
      const std::string path = fs::read_symlink(entry->path(), closed);
      constexpr std::string_view kNvidia = "/dev/nvidia";
      if (path.starts_with(kNvidia) &&
          std::isdigit(static_cast<unsigned char>(path[kNvidia.size()])) != 0)
        found.nvidia = true;
      if (path.starts_with("/dev/dri/")) found.drm.emplace_back(pid, entry->path().filename());
    }
  }
  return found;
}

std::vector<profile::GpuReading> DrmGpus::read(std::span<const std::string> descriptors,
                                               std::chrono::nanoseconds now) {
  std::map<std::string, profile::GpuReading> devices;
  std::map<std::pair<std::string, std::string>, double> shares;  // By device and engine.
  std::set<std::pair<std::string, std::string>> clients;
  for (const std::string& text : descriptors) {
    const Usage usage(text);
    const std::string driver = usage.text("driver");
    const std::string device = usage.fields.contains("pdev") ? usage.text("pdev") : driver;
    if (driver.empty() || driver == "nvidia-drm" ||
        !clients.emplace(device, usage.text("client-id")).second)
      continue;
    profile::GpuReading& reading = devices[device];
    reading.device = {device, driver,
                      "The kernel gives only this program's engine time and memory: no SM "
                      "activity, and nothing of the whole device."};
    if (driver == "amdgpu") reading.device.note += " ROCm's work shows no engine time.";
    auto& own_memory = reading.values[GpuMetric::OwnMemory];
    if (const auto memory = usage.memory()) own_memory = own_memory.value_or(0) + *memory;

    for (const auto& [key, value] : usage.fields) {
      const std::string name = key.substr(key.find('-') + 1);
      const bool in_cycles =
          key.starts_with("cycles-") && usage.fields.contains("total-cycles-" + name);
      if (!in_cycles && !(key.starts_with("engine-") && !name.starts_with("capacity-"))) continue;
      const double elapsed =
          in_cycles ? usage.number("total-cycles-" + name) : static_cast<double>(now.count());
      const auto [entry, is_new] = engines_.try_emplace({device, usage.text("client-id"), name});
      const Engine before = entry->second;
      // A counter may dip for a moment.
      entry->second = {std::max(before.busy, usage.number(key)), elapsed};
      if (is_new || elapsed <= before.elapsed) continue;
      shares[{device, name}] += 100 * (entry->second.busy - before.busy) /
                                (elapsed - before.elapsed) /
                                std::max(1.0, usage.number("engine-capacity-" + name));
    }
  }
  for (const auto& [key, share] : shares) {
    auto& busiest = devices[key.first].values[GpuMetric::OwnUtilization];
    busiest = std::clamp(share, busiest.value_or(0), 100.0);
  }
  std::vector<profile::GpuReading> readings;
  readings.reserve(devices.size());
  for (auto& entry : devices) readings.push_back(std::move(entry.second));
  return readings;
}

}  // namespace pysample::resources
