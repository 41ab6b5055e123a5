#include "process_sampler.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "pysample/os/descriptor_budget.hpp"
#include "pysample/os/host_lock.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// How often to retry the host lock and to retire old names. Both are rarely needed.
constexpr auto kUpkeepInterval = 250ms;
// At the default rate the threads are counted at every tick. Higher rates save that system call.
constexpr auto kCountInterval = 4ms;
constexpr auto kAsyncioSearchInterval = 100ms;

}  // namespace

ProcessSampler::ProcessSampler(TickContext& context, std::optional<Stopper>& stopper,
                               SharedUsage& shared_usage, std::shared_ptr<Target> target,
                               RecordingId recording)
    : context_(context),
      stopper_(stopper),
      target_(std::move(target)),
      recording_(recording),
      probe_(target_->pid),
      usage_(*target_, shared_usage, context.batch) {
  context_.batch.new_processes.push_back({target_, recording});
}

ProcessSampler::~ProcessSampler() {
  for (const auto& thread : threads_) {
    if (thread->has_ended()) continue;
    thread->end();
    usage_.end_thread(*thread);
  }
  mpi_.finish();
  memory_.finish();
  usage_.finish(context_.tick);
  context_.batch.ended_processes.push_back(target_.get());
}

void ProcessSampler::tick(const std::function<void()>& collect_stops) {
  if (context_.tick_time >= next_upkeep_) {
    next_upkeep_ = context_.tick_time + kUpkeepInterval;
    lock_right_to_stop();
    retire_old_names();
  }
  if (context_.options.asyncio && target_->asyncio.collect_asyncio(*target_->space)) {
    for (const auto& thread : threads_) thread->expect_new_stack();
  }
  mpi_.tick();
  memory_.tick();
  find_changed_threads();
  usage_.update(threads_, context_.tick, context_.tick_time);
  if (context_.options.asyncio && !changed_.empty()) look_for_asyncio();
  for (ThreadSampler* thread : changed_) {
    collect_stops();
    if (process_.has_departed) return;
    thread->begin_sample();
    note_progress(*thread);
  }
}

// Takes the host lock that lets only one pysample stop this process. Two profilers would double the
// stops, and each would record the other's stops as the program's state.
void ProcessSampler::lock_right_to_stop() {
  if (context_.options.nonblocking || process_.may_stop) return;
  process_.may_stop = context_.options.shares_tracer;
  if (process_.may_stop) return;
  const auto stat = os::process_stat(pid()).value_or(os::ProcessStat{});
  auto right = os::lock_on_host(fmt::format("{}.{}", pid(), stat.start_ticks));
  process_.may_stop = right.has_value();
  if (right && os::can_keep(*right)) right_to_stop_ = std::move(*right);
  if (!right || os::status_field(pid(), "TracerPid").value_or("0") != "0")
    context_.notify({Notice::Kind::CannotStop, pid()});
}

// Queued batches still point at old functions and modules, so the recorder has to free those.
void ProcessSampler::retire_old_names() {
  auto& retired = context_.batch.retired;
  const std::size_t before = retired.size();
  if (target_->python.has_too_many_functions())
    retired.push_back({target_.get(), target_->python.retire_functions()});
  if (target_->unwinder.has_too_many_unloaded())
    retired.push_back({target_.get(), target_->unwinder.retire_unloaded()});
  if (retired.size() == before) return;
  for (const auto& thread : threads_) thread->forget_frames();
  process_.classifier.forget_all();
  context_.copier.forget_copy();
  target_->modules_seen.clear();
  target_->stack_hashes = {};
}

// The program may import asyncio at any time.
void ProcessSampler::look_for_asyncio() {
  if (context_.tick_time < next_asyncio_search_) return;
  target_->asyncio.search_for_asyncio(*target_->modules, *target_->runtime.module,
                                      native::ReadFiles::InBackground);
  next_asyncio_search_ = context_.tick_time + kAsyncioSearchInterval;
}

void ProcessSampler::find_changed_threads() {
  changed_.clear();
  bool any_dormant = false;
  for (const auto& thread : threads_) {
    if (thread->is_dormant()) {
      any_dormant = true;
    } else {
      check_for_change(*thread);
    }
  }
  if (any_dormant) check_dormant_threads();
  // The count is read whether or not a known thread has run: a thread can start another and fall
  // asleep between two readings of its schedule, and then nothing else shows the new one.
  const bool counts = context_.tick_time >= next_count_;
  if (counts) next_count_ = context_.tick_time + kCountInterval;
  if (remove_ended_threads() || threads_.empty() ||
      (counts && probe_.thread_count() != threads_.size() + (leader_has_ended_ ? 1 : 0))) {
    update_thread_list();
  }
  if (threads_.empty()) process_.has_departed = true;
}

// One reading of the process's CPU clock checks all dormant threads: as long as they sleep, the
// process's CPU time grows by exactly what the other threads used.
void ProcessSampler::check_dormant_threads() {
  const auto total = probe_.cpu_time();
  const auto unexplained = [&] {
    auto rest = total.value_or(0ns);
    for (const auto& thread : threads_) rest -= thread->schedule().on_cpu;
    return rest;
  };
  if (total && unexplained() == unexplained_cpu_) return;
  for (const auto& thread : threads_) {
    if (thread->is_dormant()) check_for_change(*thread);
  }
  unexplained_cpu_ = unexplained();
}

void ProcessSampler::check_for_change(ThreadSampler& thread) {
  if (thread.has_ended()) return;
  if (thread.check_for_change()) changed_.push_back(&thread);
  if (thread.has_ended()) note_progress(thread);
}

bool ProcessSampler::remove_ended_threads() {
  const std::size_t ended = std::erase_if(threads_, [this](const auto& thread) {
    if (!thread->has_ended()) return false;
    // The main thread stays listed, as a zombie, for as long as any other thread lives.
    if (thread->ids().tid == pid()) leader_has_ended_ = true;
    return true;
  });
  // The children of a thread that ends pass to another thread.
  if (ended > 0 && !threads_.empty()) threads_.front()->expect_children();
  return ended > 0;
}

void ProcessSampler::update_thread_list() {
  std::unordered_set<pid_t> known;
  std::unordered_set<pid_t> inside;
  for (const auto& thread : threads_) {
    known.insert(thread->ids().tid);
    inside.insert(thread->ids().tid_inside);
  }
  // The pid may have been reused, so the probe, which is bound to this process, is asked first.
  for (const pid_t tid : probe_.thread_count() > 0 ? os::thread_ids(pid()) : std::vector<pid_t>()) {
    if (known.contains(tid) || (tid == pid() && leader_has_ended_)) continue;
    const ThreadIds ids{tid, pid() == target_->pid_inside ? tid : os::id_inside_namespace(tid),
                        context_.next_thread_key++};
    auto thread = std::make_unique<ThreadSampler>(
        ids, std::make_unique<LiveThread>(pid(), tid, stopper_), context_, process_);
    if (!thread->read_schedule()) continue;
    usage_.add_thread(*thread);
    inside.insert(ids.tid_inside);
    context_.batch.new_threads.push_back({ids.key, target_.get(), tid});
    if (is_paused_) report_pause(*thread, context_.tick);
    changed_.push_back(threads_.emplace_back(std::move(thread)).get());
  }
  target_->python.states().set_live_threads(std::move(inside));
}

// Must be called after each step of a thread's sample.
void ProcessSampler::note_progress(ThreadSampler& thread) {
  std::erase(under_way_, &thread);
  if (thread.has_ended()) usage_.end_thread(thread);
  if (thread.sample().is_under_way()) under_way_.push_back(&thread);
  if (const bool is_paused = target_->named_tasks.is_paused(); is_paused != is_paused_) {
    is_paused_ = is_paused;
    for (const auto& other : threads_) report_pause(*other, thread.tick());
  }
}

void ProcessSampler::report_pause(const ThreadSampler& thread, TickNumber tick) {
  if (thread.has_ended()) return;
  context_.batch.updates.push_back(
      {is_paused_ ? Update::Kind::Pause : Update::Kind::Resume, {}, tick, thread.ids().key});
}

bool ProcessSampler::take_stop(os::StoppedThread& stop) {
  const auto found = std::ranges::find(under_way_, stop.tid(),
                                       [](const auto* thread) { return thread->ids().tid; });
  if (found == under_way_.end()) return false;
  ThreadSampler& thread = **found;
  thread.take_stop(stop.context(), [&stop] { stop.release(); });
  note_progress(thread);
  return true;
}

void ProcessSampler::resume_samples() {
  if (const auto now = Clock::now(); now >= mpi_.next_deadline()) mpi_.look_for_table(now);
  for (ThreadSampler* thread : std::vector(under_way_)) {
    const bool is_due = Clock::now() >= thread->sample().deadline;
    thread->observe(is_due ? Observation::TimeIsUp : Observation::Woken);
    note_progress(*thread);
  }
}

void ProcessSampler::cancel_samples() {
  for (ThreadSampler* thread : std::vector(under_way_)) {
    thread->observe(Observation::Cancelled);
    note_progress(*thread);
  }
}

Clock::time_point ProcessSampler::next_deadline() const {
  auto first = mpi_.next_deadline();
  for (const ThreadSampler* thread : under_way_) first = std::min(first, thread->sample().deadline);
  return first;
}

TickNumber ProcessSampler::settled_before() const {
  TickNumber first = context_.tick + 1;
  for (const ThreadSampler* thread : under_way_) first = std::min(first, thread->tick());
  return first;
}

void ProcessSampler::find_children(std::vector<News::Child>& children) {
  for (const auto& thread : threads_) {
    for (const pid_t child : thread->changed_children()) children.push_back({child, pid()});
  }
}

}  // namespace pysample::capture
