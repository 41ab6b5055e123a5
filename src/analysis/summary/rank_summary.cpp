#include "pysample/analysis/rank_summary.hpp"

#include <set>
#include <utility>

#include "final_wait_tracker.hpp"
#include "frames/frame_roles.hpp"
#include "gpu_tracker.hpp"
#include "mpi/call_tracker.hpp"
#include "pysample/analysis/labels.hpp"
#include "resource_tracker.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;
using profile::Micros;
using profile::Sample;
using profile::ThreadState;

// A summary is kept for each of thousands of ranks, so its lists are bounded.
constexpr std::size_t kListedThreads = 64;
constexpr std::size_t kSnapshotThreads = 8;
constexpr std::size_t kSnapshotFrames = 100;

class RankSummarizer final : public Accumulator {
 public:
  RankSummarizer(Scan& scan, RankSummary& summary) : scan_(scan), summary_(summary) {
    summary.header = reader_.header();
    summary.is_part = scan.view().from || scan.view().to;
    summary.label = scan.context().label;
  }

  void add_readings(Micros /*time*/, bool is_in_view) override {
    resources_.take_readings(is_in_view);
  }

  void add_tick(const profile::Tick& tick, Micros time) override {
    if (tick.samples.empty()) return;
    if (summary_.ticks == 0) {
      summary_.start = profile::in_seconds(time - tick.weight);
      children_cpu_micros_ = children_.cpu_micros;
    }
    summary_.end = profile::in_seconds(time);
    const double weight = profile::in_seconds(tick.weight);
    const LeadSample& lead = scan_.lead();
    const ThreadCounts threads = count_threads(tick);
    add_to_processes(tick, lead, weight);
    ++summary_.ticks;
    summary_.skipped += tick.count - 1;
    summary_.samples += tick.samples.size();
    summary_.time[lead.activity] += weight;
    summary_.costs.resize(classifier_.sites().size());
    SiteCost& cost = summary_.costs[lead.traits.site];
    cost.time[lead.activity] += weight;
    if (is_in_gap(lead.activity, lead.traits)) cost.in_gaps += weight;
    if (lead.traits.phase != 0) summary_.phases[classifier_.phases()[lead.traits.phase]] += weight;
    if (lead.is_compiled_child) summary_.compiled_children[children_.busiest] += weight;
    if (children_.cpu_micros != children_cpu_micros_) add_children_cpu();
    resources_.note(lead, classifier_.sites()[lead.traits.site], weight, threads.runnable);
    if (!tick.gpu_readings.empty()) gpus_.add(tick.gpu_readings);
    gpus_.note(lead, weight);
    if (lead.activity != Activity::Startup) add_thread_costs(threads, weight, cost);
    mpi_calls_.note(lead, weight);
    final_wait_.add_tick(tick, lead, threads.all_wait_for_locks);
  }

  void finish() override {
    resources_.finish();
    if (!scan_.view().to) add_children_cpu();
    summary_.competitors = reader_.competitors();
    summary_.final_wait = final_wait_.result();
    summary_.counter_count = reader_.counter_count();
    summary_.missed = reader_.missed_ticks();
    summary_.complete = reader_.ending() && reader_.ending()->complete;
    summary_.exit = reader_.ending().value_or(profile::Ending{}).exit;
    summary_.profiler_cpu = reader_.ending().value_or(profile::Ending{}).profiler_cpu;
    if (!summary_.complete || !summary_.has_exited)
      summary_.last =
          take_snapshots(reader_, classifier_, final_wait_.samples(), summary_.final_wait.seconds,
                         kSnapshotThreads, kSnapshotFrames);
    summary_.sites = classifier_.sites();
    summary_.costs.resize(summary_.sites.size());
    summary_.uses_nvtx = std::ranges::any_of(reader_.stacks().frames, uses_nvtx);
    summary_.has_mpi_layer = reader_.mpi_counts().has_value();
    if (reader_.mpi_counts() && !summary_.is_part)
      summary_.mpi_counts = std::make_shared<profile::MpiCounts>(*reader_.mpi_counts());
    finish_processes();
    for (const auto& [stack, time] : task_times_) {
      const auto frames = reader_.stacks().outermost_first(stack);
      for (const profile::FrameId id : std::set(frames.begin(), frames.end()))
        summary_.tasks[reader_.stacks().frames[id].name] += profile::in_seconds(time);
    }
  }

 private:
  struct ThreadCounts {
    std::uint32_t runnable = 0, spinning = 0, workers_in_gaps = 0;
    bool all_wait_for_locks = true;
  };

  void add_children_cpu() {
    const std::uint64_t before = std::exchange(children_cpu_micros_, children_.cpu_micros);
    summary_.compiled_children_cpu += static_cast<double>(children_.cpu_micros - before) / 1e6;
  }

  // Also adds to the times of the named tasks.
  ThreadCounts count_threads(const profile::Tick& tick) {
    ThreadCounts threads;
    for (const Sample& sample : tick.samples) {
      const StackTraits& traits = classifier_.traits(sample.stack);
      const bool runnable = sample.state <= ThreadState::WaitingForCpu;
      const bool is_idle_library_thread = !runnable && !traits.has_python &&
                                          &sample != tick.samples.data() &&
                                          !scan_.is_main_thread(sample.thread);
      if (is_idle_library_thread) continue;
      if (traits.tasks != profile::kEmptyStack) task_times_[traits.tasks] += tick.weight;
      threads.runnable += runnable && !traits.waits_for_gil ? 1 : 0;
      if (sample.state == ThreadState::Running && !traits.has_python &&
          !scan_.is_main_thread(sample.thread)) {
        threads.spinning += traits.spins() ? 1 : 0;
        threads.workers_in_gaps += traits.ends_in_gap ? 1 : 0;
      }
      if (runnable || (traits.has_python && !sample.waits_for_ever))
        threads.all_wait_for_locks = false;
    }
    return threads;
  }

  void add_to_processes(const profile::Tick& tick, const LeadSample& lead, double weight) {
    const auto charge = [&](profile::ProcessId id, Activity activity) {
      ProcessSummary& process = summary_.processes[id];
      process.time[activity] += weight;
      if (process.samples++ == 0) process.start = summary_.end;
      process.end = summary_.end;
    };
    summary_.processes.resize(reader_.processes().size());
    if (summary_.processes.size() == 1) return charge(0, lead.activity);
    leads_.resize(summary_.processes.size());
    for (const Sample& sample : tick.samples) {
      const profile::Thread& thread = reader_.threads()[sample.thread];
      leads_[thread.process].offer(sample, classifier_.traits(sample),
                                   thread.tid == reader_.processes()[thread.process].pid);
    }
    for (const Sample& sample : tick.samples) {
      const profile::ProcessId id = reader_.threads()[sample.thread].process;
      if (leads_[id].empty()) continue;
      leads_[id].settle(id == 0 && lead.is_compiled_child);
      charge(id, std::exchange(leads_[id], {}).activity);
    }
  }

  void add_thread_costs(const ThreadCounts& threads, double weight, SiteCost& cost) {
    cost.spin += weight * threads.spinning;
    summary_.workers_in_gaps += weight * threads.workers_in_gaps;
    if (threads.runnable > 0) {
      summary_.runnable += weight * threads.runnable;
      summary_.time_runnable += weight;
      summary_.most_runnable = std::max(summary_.most_runnable, threads.runnable);
    }
  }

  void finish_processes() {
    auto& processes = summary_.processes;
    for (std::size_t id = 0; id < reader_.threads().size(); ++id) {
      const profile::Thread& thread = reader_.threads()[id];
      const profile::ThreadTimes& times = reader_.thread_times()[id];
      if (times.on_cpu > 0) processes[thread.process].threads.push_back({thread, times});
    }
    std::map<std::uint32_t, ProcessSummary*> by_pid;
    for (std::size_t id = 0; id < processes.size(); ++id) {
      ProcessSummary& process = processes[id];
      process.process = reader_.processes()[id];
      process.role = process_kind(reader_.processes(), static_cast<profile::ProcessId>(id));
      const auto parent = by_pid.find(process.process.parent_pid);
      if (parent != by_pid.end() && parent->second->role == process.role) process.role = "worker";
      ProcessSummary*& earlier = by_pid[process.process.pid];
      if (earlier != nullptr && earlier->usage(Counter::HasExited) == 0)
        merge_across_exec(process, *earlier);
      earlier = &process;
      std::ranges::stable_sort(process.threads, std::greater(),
                               [](const ThreadSummary& thread) { return thread.times.on_cpu; });
      process.threads.resize(std::min(process.threads.size(), kListedThreads));
    }
    // The kernel adds some totals of a child that has been waited for to its parent's.
    for (const ProcessSummary& child : std::vector(processes)) {
      const auto parent = by_pid.find(child.process.parent_pid);
      if (parent == by_pid.end() || child.usage(Counter::HasExited) == 0) continue;
      for (const profile::CounterInfo& counter : profile::kCounters) {
        if (counter.kind != profile::CounterInfo::Kind::TotalWithChildren) continue;
        std::uint64_t& total = parent->second->usage[counter.id];
        total -= std::min(total, child.usage[counter.id]);
      }
    }
    std::erase_if(processes, [](const ProcessSummary& process) { return process.samples == 0; });
  }

  // After exec, a recording has a second process with the same pid, which a report shows as one.
  static void merge_across_exec(ProcessSummary& process, ProcessSummary& earlier) {
    process.usage.add_totals(earlier.usage);
    for (const profile::CounterInfo& counter : profile::kCounters) {
      if (counter.kind == profile::CounterInfo::Kind::Peak)
        process.usage[counter.id] = std::max(process.usage[counter.id], earlier.usage[counter.id]);
    }
    process.time += earlier.time;
    process.samples += std::exchange(earlier.samples, 0);
  }

  Scan& scan_;
  RankSummary& summary_;
  const profile::RecordingReader& reader_ = scan_.reader();
  Classifier& classifier_ = scan_.classifier();
  FinalWaitTracker final_wait_{classifier_};
  ResourceTracker resources_{reader_, summary_};
  GpuTracker gpus_{summary_};
  MpiCallTracker mpi_calls_{reader_, summary_};
  const profile::CompiledChildren& children_ = reader_.compiled_children();
  std::uint64_t children_cpu_micros_ = 0;
  std::vector<LeadSample> leads_;  // By process.
  std::map<profile::StackId, Micros> task_times_;
};

}  // namespace

SiteCost& SiteCost::operator+=(const SiteCost& other) {
  time += other.time;
  for (const auto cost :
       {&SiteCost::spin, &SiteCost::in_gaps, &SiteCost::gpu_idle, &SiteCost::bytes_read,
        &SiteCost::bytes_written, &SiteCost::bytes_grown}) {
    this->*cost += other.*cost;
  }
  return *this;
}

double RankSummary::total(Counter counter) const {
  double sum = 0;
  for (const ProcessSummary& process : processes) sum += process.usage(counter);
  return sum;
}

double RankSummary::total(double SiteCost::*cost) const {
  double sum = 0;
  for (const SiteCost& site : costs) sum += site.*cost;
  return sum;
}

double RankSummary::unseen_mpi() const {
  if (has_mpi_layer) return 0;
  if (has_frames_of_running_threads()) return total(&SiteCost::in_gaps);
  // Such a recording does not even tell compiled code from Python code.
  return time[Activity::Python] + time[Activity::Native] + time[Activity::Unknown] +
         time[Activity::CpuWait];
}

std::optional<double> RankSummary::unexplained_bytes() const {
  if (!allocations) return std::nullopt;
  std::uint64_t of_lines = 0;
  for (const LineAllocations& line : allocations->lines) {
    if (!line.site.file.empty()) of_lines += line.sum.peak_bytes;
  }
  return std::max(0.0,
                  peak_bytes() - static_cast<double>(std::min(of_lines, allocations->peak_bytes)));
}

double RankSummary::cpu_seconds() const {
  return (total(Counter::UserTime) + total(Counter::SystemTime)) / 1e6 + compiled_children_cpu;
}

profile::ResidentMemory peak_together(const std::vector<const RankSummary*>& ranks) {
  if (ranks.size() == 1) return ranks.front()->memory.at_peak();
  profile::ResidentSum sum;
  for (const RankSummary* rank : ranks) {
    const profile::ResidentMemory share = rank->memory.share_of_host();
    profile::ResidentMemory all = rank->memory.at_peak();
    all.private_bytes = share.private_bytes;
    sum.add(all, share);
  }
  return sum.whole();
}

std::unique_ptr<Accumulator> summarize_rank(Scan& scan, RankSummary& summary) {
  return std::make_unique<RankSummarizer>(scan, summary);
}

}  // namespace pysample::analysis
