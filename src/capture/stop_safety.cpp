#include "pysample/capture/stop_safety.hpp"

namespace pysample::capture {
namespace {

// In clock ticks of 10 ms. Less says too little, and more would hide a change of behaviour.
constexpr std::uint64_t kLeastEvidence = 2;
constexpr std::uint64_t kLongestMemory = 32;
// Page faults put code that only computes in the kernel too, for up to about a quarter of its time.
constexpr std::uint64_t kUserTimePerKernelTime = 3;
// A snapshot that fails has cost the program several interrupts, so such code gets few more.
constexpr std::uint32_t kSnapshotFailuresInARow = 8;
constexpr std::uint32_t kRareSnapshotEvery = 8;

bool mostly_computes(const os::CpuTimes& times) {
  return times.user >= kLeastEvidence && times.kernel * kUserTimePerKernelTime <= times.user;
}

bool is_stop_unseen(const RouteInput& input) {
  if (input.has_python_frames && !input.stands_still) return false;
  if (input.code == Code::Numerical || input.history.is_numerical) return true;
  if (input.code == Code::System || input.history.was_in_risky_call) return false;
  if (input.code == Code::Interpreter) return true;
  // This last rule is only likely to be right, so it applies only where nothing else gives frames.
  return input.snapshots == Snapshots::Forbidden && mostly_computes(input.history.recent);
}

}  // namespace

void CodeHistory::add(const os::CpuTimes& used) {
  recent = {recent.user + used.user, recent.kernel + used.kernel};
  while (recent.user + recent.kernel > kLongestMemory)
    recent = {recent.user / 2, recent.kernel / 2};
}

Route choose_route(const RouteInput& input) {
  if (is_stop_unseen(input)) return Route::Stop;
  // Bytecode has moved on by the time of a snapshot.
  if (input.snapshots != Snapshots::Allowed || input.code == Code::Interpreter) return Route::None;
  const std::uint32_t failures = input.history.failed_snapshots;
  const bool is_worth_it = failures < kSnapshotFailuresInARow || failures % kRareSnapshotEvery == 0;
  return is_worth_it ? Route::Snapshot : Route::None;
}

}  // namespace pysample::capture
