#include "child_programs.hpp"

#include <algorithm>
#include <utility>

#include "pysample/os/procfs.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;

// A program computes if it has a CPU for a quarter of a span of at least this length.
constexpr auto kShortestBusySpan = 10ms;
constexpr int kBusyDivisor = 4;

}  // namespace

std::chrono::nanoseconds ChildPrograms::Program::note_look(std::chrono::nanoseconds cpu,
                                                           bool is_runnable,
                                                           Clock::time_point time) {
  last_look_ = time;
  const bool is_first = !first_cpu_;
  if (is_first) first_cpu_ = cpu_ = cpu;
  const auto used = cpu - std::exchange(cpu_, cpu);
  all_.cpu_time_ += used;
  const auto span = time - span_start_;
  if (!is_first && span < kShortestBusySpan) return used;
  // A short program is over before its first span is, so its state counts too.
  set_busy(is_runnable || (!is_first && (cpu - cpu_at_span_start_) * kBusyDivisor > span), time);
  span_start_ = time;
  cpu_at_span_start_ = cpu;
  return used;
}

// The end came at some time since the last look.
void ChildPrograms::Program::note_end(Clock::time_point now) {
  set_busy(false, last_look_ + (now - last_look_) / 2);
}

void ChildPrograms::Program::withdraw() {
  all_.cpu_time_ -= cpu_ - std::exchange(first_cpu_, cpu_).value_or(cpu_);
}

void ChildPrograms::Program::set_busy(bool is_busy, Clock::time_point time) {
  const bool was_busy = all_.busy_.erase(pid_) > 0;
  // The name is read each time, since exec changes it.
  if (is_busy) all_.busy_[pid_] = os::process_name(pid_);
  if (is_busy != was_busy || (is_busy && all_.busy_.rbegin()->second != all_.reported_.busiest))
    all_.report(time);
}

void ChildPrograms::report(Clock::time_point time) {
  const auto total = cpu_time_ + (ledger_ != nullptr ? ledger_->missed(recording_) : 0ns);
  profile::CompiledChildren now{
      busy_.empty() ? "" : busy_.rbegin()->second,
      std::max(reported_.cpu_micros, static_cast<std::uint64_t>(total / 1us))};
  if (now.busiest == reported_.busiest && now.cpu_micros == reported_.cpu_micros) return;
  reported_ = std::move(now);
  recorder_.note_children(recording_, reported_, time);
}

}  // namespace pysample::job
