#include "pysample/capture/stop_safety.hpp"

#include <algorithm>

namespace pysample::capture {
namespace {

// Bounds on the CPU time in a history, in clock ticks of 10 ms. The kernel only samples these
// times, so a shorter history is unreliable, and a longer one would hide a change of behaviour.
constexpr float kLeastEvidence = 5;
constexpr float kLongestHistory = 64;
// Page faults put code that only computes in the kernel too, for up to about a quarter of its time.
constexpr float kUserTimePerKernelTime = 3;
// A failed snapshot costs the program several interrupts, so code whose snapshots keep failing gets
// one only at every few samples.
constexpr std::uint32_t kSnapshotFailuresInARow = 8;
constexpr std::uint32_t kRareSnapshotEvery = 8;

bool mostly_computes(const CodeHistory& history) {
  return history.user_time >= kLeastEvidence + history.kernel_time * kUserTimePerKernelTime;
}

bool is_stop_unseen(const RouteInput& input) {
  if (input.has_python_frames && !input.stands_still) return false;
  if (input.code == Code::Mpi) return true;
  // numba and SciPy can call the user's own compiled code, which may make any call.
  if (input.code == Code::System || input.history.was_in_risky_call) return false;
  if (input.code != Code::Foreign || input.history.is_numerical) return true;
  // This last rule is only likely to be right, so it applies only where nothing else gives frames.
  return input.snapshots == Snapshots::Forbidden && mostly_computes(input.history);
}

}  // namespace

void CodeHistory::add(const os::CpuTimes& used, std::uint64_t samples) {
  // The samples in between were of other code, which has its share of the user time.
  user_time += static_cast<float>(used.user) / static_cast<float>(samples);
  kernel_time += static_cast<float>(used.kernel);
  const float fading = std::min(1.0F, kLongestHistory / std::max(1.0F, user_time + kernel_time));
  user_time *= fading;
  kernel_time *= fading;
}

Route choose_route(const RouteInput& input) {
  if (is_stop_unseen(input)) return Route::Stop;
  // A snapshot is of no use in bytecode, since the thread is at another instruction by then.
  if (input.snapshots != Snapshots::Allowed || input.code == Code::Interpreter) return Route::None;
  const std::uint32_t failures = input.history.failed_snapshots;
  const bool is_worth_it = failures < kSnapshotFailuresInARow || failures % kRareSnapshotEvery == 0;
  return is_worth_it ? Route::Snapshot : Route::None;
}

}  // namespace pysample::capture
