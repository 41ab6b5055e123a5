#include "pysample/analysis/system_time.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;

// Even the fault of a huge page takes less than this.
constexpr double kLongestFaultSeconds = 2e-3;
// The kernel fills pages several times as fast as this, so a peak that rises more slowly does not
// explain its time.
constexpr double kSlowestFillingKiBPerSecond = 100e3;

enum Likelihood : std::uint8_t { kSystemCall, kCompiledCode, kBytecode, kLikelihoods };

Likelihood likelihood_of(const StackTraits& traits) {
  if (traits.in_io_call || traits.in_timer || traits.yields || traits.in_mpi) return kSystemCall;
  return traits.in_native ? kCompiledCode : kBytecode;
}

}  // namespace

void SystemTime::add_tick(const profile::Tick& tick) {
  const double seconds = profile::in_seconds(tick.weight);
  for (const profile::Sample& sample : tick.samples) {
    if (sample.state != profile::ThreadState::Running) continue;
    const profile::ProcessId id = reader_.threads()[sample.thread].process;
    if (id >= processes_.size()) processes_.resize(id + 1);
    std::vector<Ran>& ran = processes_[id].ran;
    if (ran.empty()) running_.push_back(id);
    if (ran.empty() || ran.back().stack != sample.stack) ran.push_back({sample.stack, 0});
    ran.back().seconds += seconds;
  }
}

void SystemTime::share_out(std::span<const Ran> ran, double seconds, bool are_faults) {
  std::array<double, kLikelihoods> shares{};
  for (const auto& [stack, time] : ran) shares.at(likelihood_of(classifier_.traits(stack))) += time;
  for (double& share : shares) {
    const double taken = std::min(share, seconds);
    seconds -= taken;
    share = share > 0 ? taken / share : 0;
  }
  for (const auto& [stack, time] : ran) {
    const Likelihood likelihood = likelihood_of(classifier_.traits(stack));
    const double system = time * shares.at(likelihood);
    stacks_[stack].running += time;
    stacks_[stack].system += system;
    if (are_faults && likelihood != kSystemCall) stacks_[stack].faulting += system;
  }
}

void SystemTime::take_readings() {
  stacks_.resize(reader_.stacks().nodes.size());
  std::erase_if(running_, [&](profile::ProcessId id) {
    Process& process = processes_[id];
    if (id >= reader_.resources().size()) return false;
    const profile::Usage& now = reader_.resources()[id].usage;
    if (now.cpu_seconds() == process.before.cpu_seconds()) return false;
    const auto change = [&](Counter counter) { return now(counter) - process.before(counter); };
    const double seconds = std::max(0.0, change(Counter::SystemTime) / 1e6);
    share_out(process.ran, seconds,
              change(Counter::MinorFaults) * kLongestFaultSeconds > seconds &&
                  change(Counter::PeakResidentKiB) < kSlowestFillingKiBPerSecond * seconds);
    process.before = now;
    process.ran.clear();
    return true;
  });
}

}  // namespace pysample::analysis
