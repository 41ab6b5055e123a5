#include "pysample/analysis/digest.hpp"

#include <set>
#include <utility>
#include "gpu_tracker.hpp"
#include "resource_tracker.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;
using profile::Micros;
using profile::Sample;
using profile::ThreadState;

constexpr std::size_t kListedThreads = 64;
constexpr std::size_t kSnapshotThreads = 8;
constexpr std::size_t kSnapshotFrames = 100;

class Digester {
 public:
  Digester(const profile::RecordingReader& reader, Digest& digest)
      : reader_(reader), digest_(digest) {}

  // Returns what the rank as a whole does.
  Activity add(const profile::Tick& tick) {
    const double weight = profile::in_seconds(tick.weight);
    Crowd crowd;
    const Lead lead = survey(tick, crowd);
    add_to_processes(tick, lead, weight);
    ++digest_.ticks;
    digest_.samples += tick.samples.size();
    digest_.time[lead.activity] += weight;
    digest_.costs.resize(classifier_.sites().size());
    SiteCost& cost = digest_.costs[lead.traits.site];
    cost.time[lead.activity] += weight;
    if (lead.activity == Activity::Io && lead.sample.state != ThreadState::Running)
      cost.io_waits += weight;
    resources_.note(lead, weight, crowd.runnable);
    if (!tick.gpu_readings.empty()) gpus_.add(tick.gpu_readings);
    gpus_.note(lead, weight);
    if (lead.activity != Activity::Startup) add_crowd(tick, crowd, weight, cost);
    note_stillness(tick, lead, crowd, weight);
    return lead.activity;
  }

  ResourceTracker& resources() { return resources_; }

  void finish() {
    resources_.finish();
    digest_.sites = classifier_.sites();
    digest_.costs.resize(digest_.sites.size());
    digest_.missed = reader_.missed_ticks();
    digest_.complete = reader_.ending() && reader_.ending()->complete;
    digest_.profiler_cpu = reader_.ending().value_or(profile::Ending{}).profiler_cpu;
    if (!digest_.complete || !digest_.has_exited)
      digest_.last = take_snapshots(reader_, last_, kSnapshotThreads, kSnapshotFrames);
    finish_processes();
    for (const auto& [stack, time] : task_times_) {
      const auto frames = reader_.stacks().outermost_first(stack);
      for (const profile::FrameId id : std::set(frames.begin(), frames.end()))
        digest_.tasks[reader_.stacks().frames[id].name] += profile::in_seconds(time);
    }
  }

 private:
  struct Crowd {
    std::uint32_t runnable = 0, spinning = 0, gil_waiters = 0;
    bool all_wait_for_locks = true;
  };

  Lead survey(const profile::Tick& tick, Crowd& crowd) {
    Lead lead;
    for (const Sample& sample : tick.samples) {
      const StackTraits traits = classifier_.traits(sample.stack);
      const bool is_main = mains_.leads_recording(sample.thread);
      const bool runnable = sample.state <= ThreadState::WaitingForCpu;
      if (!runnable && !traits.has_python && !is_main && !lead.empty()) continue;
      if (traits.tasks != profile::kEmptyStack) task_times_[traits.tasks] += tick.weight;
      lead.offer(sample, classifier_.activity(sample), traits, is_main);
      crowd.runnable += runnable && !traits.waits_for_gil ? 1 : 0;
      crowd.spinning += sample.state == ThreadState::Running && traits.spins() && !is_main ? 1 : 0;
      crowd.gil_waiters += traits.waits_for_gil ? 1 : 0;
      if (runnable || (traits.has_python && !sample.waits_for_ever))
        crowd.all_wait_for_locks = false;
    }
    return lead;
  }

  void add_to_processes(const profile::Tick& tick, const Lead& lead, double weight) {
    const auto charge = [&](profile::ProcessId id, Activity activity) {
      digest_.processes[id].time[activity] += weight;
      ++digest_.processes[id].samples;
    };
    digest_.processes.resize(reader_.processes().size());
    if (digest_.processes.size() == 1) return charge(0, lead.activity);
    leads_.resize(digest_.processes.size());
    for (const Sample& sample : tick.samples) {
      leads_[reader_.threads()[sample.thread].process].offer(sample, classifier_.activity(sample),
                                                             classifier_.traits(sample.stack),
                                                             mains_.leads_process(sample.thread));
    }
    for (const Sample& sample : tick.samples) {
      const profile::ProcessId id = reader_.threads()[sample.thread].process;
      if (!leads_[id].empty()) charge(id, std::exchange(leads_[id], {}).activity);
    }
  }

  void add_crowd(const profile::Tick& tick, const Crowd& crowd, double weight, SiteCost& cost) {
    cost.spin += weight * crowd.spinning;
    if (crowd.runnable > 0) {
      digest_.runnable += weight * crowd.runnable;
      digest_.time_runnable += weight;
      digest_.most_runnable = std::max(digest_.most_runnable, crowd.runnable);
      cost.crowding += weight * (crowd.runnable - 1);
    }
    if (crowd.gil_waiters == 0) return;
    for (const Sample& sample : tick.samples) {
      const StackTraits& traits = classifier_.traits(sample.stack);
      if (traits.waits_for_gil) digest_.costs[traits.site].gil_waits += weight;
      if (sample.holds_gil) digest_.costs[traits.site].gil_held += weight * crowd.gil_waiters;
    }
  }

  void note_stillness(const profile::Tick& tick, const Lead& lead, const Crowd& crowd,
                      double weight) {
    using Wait = Stillness::Wait;
    Wait wait = lead.sample.state == ThreadState::Sleeping ? Wait::Sleep : Wait::None;
    if (crowd.all_wait_for_locks && lead.sample.waits_for_ever) wait = Wait::Lock;
    if (lead.activity == Activity::Mpi) wait = Wait::Mpi;
    // A sample may lack its native frames.
    const Site& here = classifier_.sites()[lead.traits.site];
    const Site& there = classifier_.sites()[still_.site];
    const bool lacks_call = still_.wait == Wait::Mpi && wait == Wait::None &&
                            !lead.traits.in_native && here.line == there.line &&
                            here.file == there.file;
    if (lacks_call) {
      still_.seconds += weight;
      return;
    }
    if (wait != still_.wait || lead.traits.site != still_.site) still_ = {wait, lead.traits.site};
    still_.seconds += weight;
    // The signal that ends a job stirs its last samples, which must not hide a long wait.
    constexpr double kStir = 0.3;
    stirred_for_ += weight;
    if (still_.seconds < digest_.still.seconds && stirred_for_ < kStir && digest_.still.seconds > 1)
      return;
    stirred_for_ = 0;
    digest_.still = still_;
    last_.assign(tick.samples.begin(), tick.samples.end());
  }

  void finish_processes() {
    auto& processes = digest_.processes;
    for (std::size_t id = 0; id < reader_.threads().size(); ++id) {
      const profile::Thread& thread = reader_.threads()[id];
      const profile::ThreadTimes& times = reader_.thread_times()[id];
      if (times.on_cpu > 0) processes[thread.process].threads.push_back({thread, times});
    }
    std::map<std::uint32_t, ProcessDigest*> by_pid;
    for (std::size_t id = 0; id < processes.size(); ++id) {
      ProcessDigest& process = processes[id];
      process.process = reader_.processes()[id];
      ProcessDigest*& earlier = by_pid[process.process.pid];
      if (earlier != nullptr && earlier->usage(Counter::HasExited) == 0)
        take_over(process, *earlier);
      earlier = &process;
      std::ranges::stable_sort(process.threads, std::greater(),
                               [](const ThreadDigest& thread) { return thread.times.on_cpu; });
      process.threads.resize(std::min(process.threads.size(), kListedThreads));
    }
    // The kernel adds the bytes of a child that has been waited for to its parent's.
    for (const ProcessDigest& child : std::vector(processes)) {
      const auto parent = by_pid.find(child.process.parent_pid);
      if (parent == by_pid.end() || child.usage(Counter::HasExited) == 0) continue;
      for (const Counter counter : {Counter::BytesRead, Counter::BytesWritten,
                                    Counter::DiskBytesRead, Counter::DiskBytesWritten}) {
        std::uint64_t& bytes = parent->second->usage[counter];
        bytes -= std::min(bytes, static_cast<std::uint64_t>(child.usage(counter)));
      }
    }
    std::erase_if(processes, [](const ProcessDigest& process) { return process.samples == 0; });
  }

  // Across exec.
  static void take_over(ProcessDigest& process, ProcessDigest& earlier) {
    for (std::size_t i = 0; i < profile::kFirstLevel; ++i)
      process.usage.values[i] += earlier.usage.values[i];
    auto& peak = process.usage[Counter::PeakResidentKiB];
    peak = std::max(peak, earlier.usage[Counter::PeakResidentKiB]);
    process.time += earlier.time;
    process.samples += std::exchange(earlier.samples, 0);
  }

  const profile::RecordingReader& reader_;
  Digest& digest_;
  Classifier classifier_{reader_.stacks()};
  MainThreads mains_{reader_};
  ResourceTracker resources_{reader_, digest_};
  GpuTracker gpus_{digest_};
  std::vector<Lead> leads_;  // By process.
  std::map<profile::StackId, Micros> task_times_;
  std::vector<Sample> last_;
  Stillness still_;
  double stirred_for_ = 0;
};

}  // namespace

SiteCost& SiteCost::operator+=(const SiteCost& other) {
  time += other.time;
  for (const auto cost :
       {&SiteCost::io_waits, &SiteCost::gil_waits, &SiteCost::gil_held, &SiteCost::spin,
        &SiteCost::crowding, &SiteCost::gpu_idle, &SiteCost::blame, &SiteCost::proven_blame,
        &SiteCost::bytes_read, &SiteCost::bytes_written, &SiteCost::bytes_grown}) {
    this->*cost += other.*cost;
  }
  return *this;
}

double Digest::total(Counter counter) const {
  double sum = 0;
  for (const ProcessDigest& process : processes) sum += process.usage(counter);
  return sum;
}

double Digest::total(double SiteCost::*cost) const {
  double sum = 0;
  for (const SiteCost& site : costs) sum += site.*cost;
  return sum;
}

Digest digest(profile::RecordingReader& reader, const Context& context, const View& view,
              CallTree& tree, Census* census, Micros job_start) {
  Digest result{.header = reader.header(), .label = context.label};
  Digester digester(reader, result);
  StackTally tally(reader, view);
  bool in_view = !view.from;
  while (const auto tick = reader.next()) {
    if (tick->follows_readings) digester.resources().take_readings(in_view);
    const auto time = time_in_view(reader, *tick, context, view);
    in_view = time.has_value();
    if (!time || tick->samples.empty()) continue;
    if (result.ticks == 0) result.start = profile::in_seconds(*time - tick->weight);
    result.end = profile::in_seconds(*time);
    tally.add(*tick);
    const Activity activity = digester.add(*tick);
    if (census == nullptr) continue;
    const bool in_mpi = activity == Activity::Mpi;
    const bool works = !in_mpi && activity != Activity::CpuWait;
    census->add(*time - job_start - tick->weight, *time - job_start,
                {1, in_mpi ? 1.0F : 0.0F, works ? 1.0F : 0.0F});
  }
  digester.resources().take_readings(in_view);
  digester.finish();
  tally.add_to(tree, context);
  return result;
}

}  // namespace pysample::analysis
