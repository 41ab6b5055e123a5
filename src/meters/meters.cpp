#include "pysample/meters/meters.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "gpu_watch.hpp"
#include "memory_watch.hpp"
#include "mpi_watch.hpp"
#include "pysample/capture/target.hpp"
#include "pysample/resources/gpus.hpp"
#include "usage_watch.hpp"

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

// This often, the capture thread looks whether an idle process has run. That wakes no thread.
constexpr auto kIdleCheckInterval = 100ms;

std::unique_ptr<GpuWatch> watch_gpus(capture::Options::Gpus when) {
  const bool at_once = when == capture::Options::Gpus::AtOnce;
  const bool is_wanted =
      at_once || (when == capture::Options::Gpus::OnceOpened && resources::host_has_gpu());
  return is_wanted ? std::make_unique<GpuWatch>(at_once) : nullptr;
}

template <typename T>
void move_all(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

void move_readings(Batch& from, Batch& to) {
  move_all(from.readings, to.readings);
  move_all(from.thread_times, to.thread_times);
  move_all(from.ended_processes, to.ended_processes);
}

// The watches of one process. The capture thread uses only the two atomic members.
struct ProcessWatches {
  const Subject subject;
  std::optional<ChildLedger::Account> account;
  std::optional<UsageWatch> usage;
  std::optional<MpiWatch> mpi;
  std::optional<MemoryWatch> memory;
  std::atomic<Clock::time_point> next_reading;
  std::atomic<bool> is_behind = true;

  void update(const Sighting& sighting, bool has_run, const capture::Options& options,
              SharedUsage& shared, Batch& batch) {
    const Target& target = *subject.target;
    if (!usage) usage.emplace(subject, shared, sighting);
    if (!mpi && sighting.mpi_layer != nullptr) mpi.emplace(target, *sighting.mpi_layer);
    if (!memory && sighting.memory_table) {
      memory.emplace(target, sighting.memory_table, *options.memory_tables, [&options, &shared] {
        if (!options.finds_children) return UnseenProcesses::LeaveOut;
        return shared.recordings.size() > 1 ? UnseenProcesses::CountChildren
                                            : UnseenProcesses::CountAll;
      });
    }
    usage->count_threads(sighting, batch);
    auto next = Clock::time_point::max();
    bool is_any_behind = false;
    const auto update_watch = [&](Watch& watch) {
      watch.update(sighting, has_run, batch);
      next = std::min(next, watch.next_reading());
      is_any_behind = is_any_behind || watch.is_behind();
    };
    if (mpi) update_watch(*mpi);
    if (memory) update_watch(*memory);
    update_watch(*usage);
    is_behind = is_any_behind;
    next_reading = next;
    if (!sighting.is_last) return;
    if (account) account->explain(usage->time_for_ancestor());
    account.reset();
    batch.ended_processes.push_back(&target);
  }
};

}  // namespace

struct Meters::State {
  struct Request {
    std::shared_ptr<ProcessWatches> process;
    Sighting sighting;
    bool has_run;
  };

  const capture::Options options;
  const std::unique_ptr<GpuWatch> gpus;
  std::vector<Request> unsent;  // Only the capture thread uses this.
  // Only the meters' thread uses these two.
  SharedUsage shared;
  GpuWatch::Processes live;

  // The mutex guards what follows. Nobody reads a file while holding it.
  std::mutex mutex;
  std::condition_variable changed;
  std::vector<Request> requests;
  Batch ready;
  std::exception_ptr failure = nullptr;
  std::atomic<bool> has_results = false;
  bool is_closing = false;

  std::thread thread;

  void tell_gpu_watch(const Request& request) {
    const Subject& subject = request.process->subject;
    const bool is_first = !request.process->usage;
    if (!gpus || is_first == request.sighting.is_last) return;
    std::vector<pid_t>& pids = live[subject.recording];
    std::erase(pids, subject.target->pid);
    if (is_first) pids.push_back(subject.target->pid);
    if (pids.empty()) live.erase(subject.recording);
    gpus->set_processes(live);
  }

  void serve_requests() {
    for (std::unique_lock lock(mutex);;) {
      changed.wait(lock, [this] { return is_closing || !requests.empty(); });
      if (requests.empty()) return;
      Batch batch;
      {
        const std::vector<Request> taken = std::exchange(requests, {});
        lock.unlock();
        for (const Request& request : taken) {
          tell_gpu_watch(request);
          request.process->update(request.sighting, request.has_run, options, shared, batch);
        }
      }
      lock.lock();
      move_readings(batch, ready);
      has_results = true;
    }
  }

  void run() {
    try {
      serve_requests();
    } catch (const std::exception&) {
      const std::scoped_lock lock(mutex);
      failure = std::current_exception();
      has_results = true;
    }
  }

  void send() {
    if (unsent.empty()) return;
    {
      const std::scoped_lock lock(mutex);
      move_all(unsent, requests);
    }
    changed.notify_one();
  }

  void close() {
    {
      const std::scoped_lock lock(mutex);
      is_closing = true;
    }
    changed.notify_one();
    if (thread.joinable()) thread.join();
    if (options.memory_tables) options.memory_tables->close();
  }
};

// The capture thread's end of a process's watches.
class Meters::ProcessMeter final : public capture::Meter {
 public:
  ProcessMeter(State& state, std::shared_ptr<ProcessWatches> watches)
      : state_(state), watches_(std::move(watches)) {}

  [[nodiscard]] bool is_due(Clock::time_point now) const override {
    return now >= watches_->next_reading.load();
  }

  void note(Sighting sighting) override {
    const auto before = std::exchange(on_cpu_, {});
    bool has_run = false;
    for (const Sighting::Thread& thread : sighting.threads) {
      on_cpu_ += thread.schedule.on_cpu;
      has_run = has_run || thread.has_ended;
    }
    has_run = has_run || on_cpu_ != before;
    if (!has_run && !watches_->is_behind && !sighting.is_last) {
      watches_->next_reading = next_multiple(sighting.time, kIdleCheckInterval);
      return;
    }
    // Until this request has been served, there is no other. So a slow read fills no queue.
    watches_->next_reading = Clock::time_point::max();
    state_.unsent.push_back({watches_, std::move(sighting), has_run});
  }

 private:
  State& state_;
  std::shared_ptr<ProcessWatches> watches_;
  std::chrono::nanoseconds on_cpu_{};  // Of the threads in the last sighting.
};

Meters::Meters(const capture::Options& options, ChildLedger& children)
    : state_(new State{.options = options,
                       .gpus = watch_gpus(options.gpus),
                       .shared = {children, options.own_child}}) {
  state_->thread = std::thread(&State::run, state_.get());
}

Meters::~Meters() { state_->close(); }

std::unique_ptr<capture::Meter> Meters::meter_for(Subject subject) {
  const std::shared_ptr<ProcessWatches> watches(new ProcessWatches{std::move(subject)});
  if (const auto ancestor = watches->subject.ancestor)
    watches->account.emplace(state_->shared.children, *ancestor, watches->subject.target->pid);
  return std::make_unique<ProcessMeter>(*state_, watches);
}

std::optional<capture::Notice> Meters::collect(Batch& batch, TickNumber tick) {
  State& state = *state_;
  state.send();
  if (state.has_results) {
    const std::scoped_lock lock(state.mutex);
    if (state.failure) std::rethrow_exception(state.failure);
    state.has_results = false;
    move_readings(state.ready, batch);
  }
  const auto problem = state.gpus ? state.gpus->collect(batch, tick) : std::nullopt;
  if (!problem) return std::nullopt;
  return capture::Notice{capture::Notice::Kind::NoGpu, 0, *problem};
}

void Meters::finish() {
  state_->send();
  state_->close();
}

}  // namespace pysample::meters
