#include "pysample/capture/sampler.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "tick_loop.hpp"

namespace pysample::capture {
namespace {

using namespace std::chrono_literals;

// A capture thread that has crashed notifies nobody, so waiting threads check for a crash this
// often.
constexpr auto kAbandonPoll = 100ms;

template <typename T>
void move_all(std::vector<T>& from, std::vector<T>& to) {
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

}  // namespace

struct Sampler::State {
  enum class Order { Run, Pause, Stop };

  const Options options;
  BatchSink& sink;
  ReadingSource& readings;
  const Hooks hooks;
  std::atomic<Snapshots> snapshots = Snapshots::NotYetKnown;
  os::FileDescriptor first_perf_event;
  std::atomic<pid_t> capture_thread_id = 0;
  bool has_told_of_exit = false;

  // The mutex guards what follows. Nobody holds it for more than a few instructions.
  std::mutex mutex;
  std::condition_variable changed;
  Order order = Order::Run;
  bool is_idle = false;  // Sampling is paused or over.
  std::vector<Arrival> arrivals;
  News news;
  Counts counts;

  std::thread perf_probe, capture_thread;

  void wake_capture_thread() {
    changed.notify_all();
    if (const pid_t thread = capture_thread_id) os::wake(thread);
  }

  void give(Order next) {
    {
      const std::scoped_lock lock(mutex);
      if (order != Order::Stop) order = next;
    }
    wake_capture_thread();
  }

  void wait_while_paused() {
    std::unique_lock lock(mutex);
    is_idle = order == Order::Pause;
    changed.notify_all();
    changed.wait(lock, [this] { return order != Order::Pause; });
    is_idle = false;
  }

  // Gives the loop's news to other threads, and takes their orders.
  Order exchange_with(TickLoop& loop) {
    std::unique_lock lock(mutex);
    News& fresh = loop.news();
    const bool has_news = !fresh.departures.empty() || !fresh.children.empty() ||
                          !fresh.without_python.empty() || !fresh.notices.empty() ||
                          fresh.has_births || (counts.ticks == 0 && loop.counts().ticks > 0) ||
                          (loop.has_own_child_ended() && !std::exchange(has_told_of_exit, true));
    move_all(fresh.departures, news.departures);
    move_all(fresh.children, news.children);
    move_all(fresh.without_python, news.without_python);
    move_all(fresh.notices, news.notices);
    news.has_births = std::exchange(fresh.has_births, false) || news.has_births;
    counts = loop.counts();
    auto added = std::exchange(arrivals, {});
    const Order next = order;
    lock.unlock();
    if (has_news) hooks.wake();
    for (Arrival& arrival : added) loop.add(std::move(arrival));
    return next;
  }

  void capture() {
    auto loop = std::make_unique<TickLoop>(options, sink, readings, snapshots);
    capture_thread_id = os::own_thread_id();
    for (Order next = Order::Run; next != Order::Stop; wait_while_paused()) {
      while ((next = exchange_with(*loop)) == Order::Run && !hooks.is_abandoned()) loop->step();
      // After a crash the loop may be in any state, so it is not even destroyed.
      if (hooks.is_abandoned()) return void(loop.release());
      loop->release_threads();
    }
    loop->finish();
    const std::scoped_lock lock(mutex);
    move_all(loop->news().notices, news.notices);
  }

  void run() {
    std::exception_ptr failure;
    try {
      capture();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    {
      const std::scoped_lock lock(mutex);
      news.failure = failure;
      is_idle = true;
    }
    changed.notify_all();
    hooks.wake();
  }
};

Sampler::Sampler(const Options& options, BatchSink& sink, ReadingSource& readings, Hooks hooks)
    : state_(new State{options, sink, readings, std::move(hooks)}) {
  State& state = *state_;
  state.capture_thread = std::thread([&state] { state.run(); });
  if (!options.native || options.nonblocking) return;
  try {
    state.perf_probe = std::thread([&state] {
      state.first_perf_event = os::open_first_perf_event();
      state.snapshots = state.first_perf_event ? Snapshots::Allowed : Snapshots::Forbidden;
    });
  } catch (const std::system_error&) {
    stop();
    throw;
  }
}

Sampler::~Sampler() { stop(); }

void Sampler::add(Arrival arrival) {
  {
    const std::scoped_lock lock(state_->mutex);
    state_->arrivals.push_back(std::move(arrival));
  }
  state_->wake_capture_thread();
}

News Sampler::take_news() {
  const std::scoped_lock lock(state_->mutex);
  return std::exchange(state_->news, {});
}

Counts Sampler::counts() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->counts;
}

void Sampler::while_paused(const std::function<void()>& action) {
  State& state = *state_;
  state.give(State::Order::Pause);
  for (std::unique_lock lock(state.mutex); !state.is_idle && !state.hooks.is_abandoned();)
    state.changed.wait_for(lock, kAbandonPoll);
  action();
  state.give(State::Order::Run);
}

void Sampler::stop() {
  state_->give(State::Order::Stop);
  for (std::thread* thread : {&state_->capture_thread, &state_->perf_probe}) {
    if (thread->joinable()) thread->join();
  }
}

}  // namespace pysample::capture
