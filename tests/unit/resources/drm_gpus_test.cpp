#include <fmt/format.h>

#include "catch.hpp"
#include "pysample/resources/gpus.hpp"

using namespace pysample;
using namespace std::chrono_literals;
using profile::GpuMetric;

namespace {

std::string client(const char* driver, int id, const std::string& lines) {
  return fmt::format(
      "pos:\t0\nflags:\t02100002\ndrm-driver:\t{}\ndrm-client-id:\t{}\ndrm-pdev:\t0000:03:00.0\n{}",
      driver, id, lines);
}

std::string i915(int id, int render_ms, int video_ms) {
  return client(
      "i915", id,
      fmt::format(
          "drm-total-local0:\t9 MiB\ndrm-resident-system0:\t64 KiB\ndrm-resident-local0:\t3 MiB\n"
          "drm-engine-render:\t{}000000 ns\ndrm-engine-video:\t{}000000 "
          "ns\ndrm-engine-capacity-video:\t2\n",
          render_ms, video_ms));
}

profile::GpuValues values_of(resources::DrmGpus& gpus, const std::vector<std::string>& descriptors,
                             std::chrono::nanoseconds now) {
  const auto readings = gpus.read(descriptors, now);
  REQUIRE(readings.size() == 1);
  CHECK(readings[0].device.uuid == "0000:03:00.0");
  CHECK_FALSE(readings[0].values[GpuMetric::Utilization]);
  return readings[0].values;
}

}  // namespace

TEST_CASE("DRM clients count once each, and the busiest engine gives the share") {
  resources::DrmGpus gpus;
  const auto first = values_of(gpus, {i915(1, 100, 0), i915(1, 100, 0), i915(2, 0, 0)}, 1s);
  CHECK_FALSE(first[GpuMetric::OwnUtilization]);
  CHECK(first[GpuMetric::OwnMemory] == 6 << 20);
  CHECK(values_of(gpus, {i915(1, 400, 800), i915(1, 400, 800), i915(2, 200, 0)},
                  2s)[GpuMetric::OwnUtilization] == 50);
  // A counter that dips and recovers is no work.
  CHECK(values_of(gpus, {i915(1, 300, 800)}, 3s)[GpuMetric::OwnUtilization] == 0);
  CHECK(values_of(gpus, {i915(1, 400, 1200)}, 4s)[GpuMetric::OwnUtilization] == 20);
}

TEST_CASE("xe counts in cycles") {
  resources::DrmGpus gpus;
  values_of(gpus, {client("xe", 1, "drm-cycles-ccs:\t100\ndrm-total-cycles-ccs:\t1000\n")}, 1s);
  const auto values =
      values_of(gpus, {client("xe", 1, "drm-cycles-ccs:\t850\ndrm-total-cycles-ccs:\t2000\n")}, 9s);
  CHECK(values[GpuMetric::OwnUtilization] == 75);
  CHECK_FALSE(values[GpuMetric::OwnMemory]);
}

TEST_CASE("amdgpu names its memory twice, and leaves out unused engines") {
  resources::DrmGpus gpus;
  const std::string text = client(
      "amdgpu", 1,
      "drm-memory-vram:\t2048 KiB\ndrm-resident-vram:\t2048 KiB\ndrm-memory-gtt: \t512 KiB\n");
  values_of(gpus, {text}, 1s);
  const auto values = values_of(gpus, {text}, 2s);
  CHECK(values[GpuMetric::OwnMemory] == 2 << 20);
  CHECK_FALSE(values[GpuMetric::OwnUtilization]);
}

TEST_CASE("other descriptors are no GPUs") {
  CHECK(resources::DrmGpus()
            .read(std::vector<std::string>{"", "pos:\t0\n", client("nvidia-drm", 1, "")}, 1s)
            .empty());
}
