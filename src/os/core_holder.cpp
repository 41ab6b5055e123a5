#include "pysample/os/core_holder.hpp"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <utility>

#include "pysample/os/wakeups.hpp"

namespace pysample::os {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A worker usually has its core within this time, and waiting for it busily saves a second wake-up.
constexpr auto kBusyWait = 100us;
// A worker gives its core back after this long, whatever has become of the thread that asked.
constexpr auto kLongestHold = 1ms;
// A worker that got its core only after kBusyWait holds the core for this long, so that the
// requesting thread has time to wake and ask again.
constexpr auto kWaitForOwner = 200us;
// There can be a worker for each of hundreds of cores, and jobs often limit their address space.
constexpr std::size_t kWorkerStackBytes = std::size_t{256} << 10;
// A move has paid off if this many ticks later no core has to be held.
constexpr unsigned kTicksOfGoodMove = 4;
constexpr unsigned kMostTicksBetweenMoves = 1024;

// The kernel allows 8,192 cores, more than a cpu_set_t holds.
using CoreMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

CoreMask mask_of(unsigned core) {
  CoreMask mask{};
  CPU_SET_S(core, sizeof mask, mask.data());
  return mask;
}

// The calling thread may afterwards run on the same cores as before.
void move_to(unsigned core) {
  CoreMask before{};
  if (::sched_getaffinity(0, sizeof before, before.data()) != 0 ||
      !CPU_ISSET_S(core, sizeof before, before.data()))
    return;
  ::sched_setaffinity(0, sizeof before, mask_of(core).data());
  ::sched_setaffinity(0, sizeof before, before.data());
}

}  // namespace

class CoreHolder::Worker {
 public:
  Worker(unsigned core, pid_t owner) : owner_(owner) {
    ::sem_init(&requests_, 0, 0);
    const CoreMask mask = mask_of(core);
    pthread_attr_t attributes;
    ::pthread_attr_init(&attributes);
    ::pthread_attr_setstacksize(&attributes, kWorkerStackBytes);
    ::pthread_attr_setaffinity_np(&attributes, sizeof mask, mask.data());
    const auto run = [](void* worker) -> void* {
      static_cast<Worker*>(worker)->serve();
      return nullptr;
    };
    has_thread_ = ::pthread_create(&thread_, &attributes, run, this) == 0;
    ::pthread_attr_destroy(&attributes);
  }
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker() {
    state_ = State::Closing;
    ::sem_post(&requests_);
    if (has_thread_) ::pthread_join(thread_, nullptr);
    ::sem_destroy(&requests_);
  }

  // A worker that holds its core already is asked again, since only its answer proves that the
  // scheduler has not given the core to another thread meanwhile.
  Hold hold() {
    if (!has_thread_) return Hold::Impossible;
    if (!change(State::Holding, State::Asked) && !change(State::Idle, State::Asked))
      return Hold::Pending;
    ::sem_post(&requests_);
    const auto until = Clock::now() + kBusyWait;
    while (state_ == State::Asked && Clock::now() < until) {
    }
    return change(State::Asked, State::AskedToWakeOwner) ? Hold::Pending : Hold::Held;
  }
  void release() { change(State::Holding, State::Idle); }

 private:
  enum class State { Idle, Asked, AskedToWakeOwner, Holding, Closing };

  bool change(State from, State to) { return state_.compare_exchange_strong(from, to); }

  void serve() {
    Clock::time_point until;
    for (State state; (state = state_) != State::Closing;) {
      if (state == State::Idle) {
        ::sem_wait(&requests_);
      } else if (state == State::Holding) {
        if (Clock::now() > until) release();
      } else if (change(state, State::Holding)) {
        until = Clock::now() + (state == State::Asked ? kLongestHold : kWaitForOwner);
        if (state == State::AskedToWakeOwner) wake(owner_);
      }
    }
  }

  const pid_t owner_;
  std::atomic<State> state_ = State::Idle;
  sem_t requests_{};
  pthread_t thread_{};
  bool has_thread_ = false;
};

CoreHolder::CoreHolder() : owner_(own_thread_id()) {}

CoreHolder::~CoreHolder() = default;

CoreHolder::Hold CoreHolder::hold(unsigned core) {
  auto& worker = workers_[core];
  if (!worker) worker = std::make_unique<Worker>(core, owner_);
  if (holding_ != worker.get()) release();
  const Hold result = worker->hold();
  if (result != Hold::Held) return result;
  holding_ = worker.get();
  held_since_tick_ = core;
  return result;
}

// On crowded cores the scheduler leaves a thread where it is. Where a core is idle, it soon takes
// the thread back there, so moves that do not pay off become ever rarer. Only a core that has just
// been held is moved to, since a real-time thread could keep this thread from running on any other.
void CoreHolder::move_to_held_core() {
  const auto core = std::exchange(held_since_tick_, std::nullopt);
  ticks_since_move_ = std::min(ticks_since_move_ + 1, kMostTicksBetweenMoves);
  if (!core && ticks_since_move_ >= kTicksOfGoodMove) ticks_between_moves_ = 1;
  if (!core || ticks_since_move_ < ticks_between_moves_) return;
  ticks_since_move_ = 0;
  ticks_between_moves_ = std::min(2 * ticks_between_moves_, kMostTicksBetweenMoves);
  move_to(*core);
}

void CoreHolder::release() {
  if (holding_ != nullptr) holding_->release();
  holding_ = nullptr;
}

unsigned own_core() { return static_cast<unsigned>(::sched_getcpu()); }

std::optional<unsigned> only_core_of(pid_t tid) {
  // On a host with more cores than this mask holds, the call fails, and no thread counts as pinned.
  cpu_set_t mask;
  if (::sched_getaffinity(tid, sizeof mask, &mask) != 0 || CPU_COUNT(&mask) != 1)
    return std::nullopt;
  unsigned core = 0;
  while (!CPU_ISSET(core, &mask)) ++core;
  return core;
}

}  // namespace pysample::os
