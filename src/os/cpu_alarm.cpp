#include "pysample/os/cpu_alarm.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <system_error>
#include <thread>
#include <vector>

#include "pysample/os/background_worker.hpp"
#include "pysample/os/cores.hpp"
#include "pysample/os/file_descriptor.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

// The kernel's encoding of a process's clock, which clock_getcpuclockid gives for no tick-based
// one.
clockid_t cpu_clock_id(pid_t pid, AlarmClock clock) {
  return static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | static_cast<unsigned>(clock));
}

std::chrono::nanoseconds user_time_of(pid_t pid) {
  timespec time{};
  ::clock_gettime(cpu_clock_id(pid, AlarmClock::User), &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// The clock of the calling thread's user and system time.
clockid_t own_thread_clock_id() {
  constexpr clockid_t kOfThread = 4;
  return cpu_clock_id(0, AlarmClock::UserAndSystem) | kOfThread;
}

// Lets kWakeSignal interrupt the system calls of the calling thread, for as long as it exists.
class Interruptible {
 public:
  Interruptible() {
    struct sigaction action {};
    action.sa_flags = SA_SIGINFO;
    action.sa_sigaction = [](int, siginfo_t* info, void*) {
      if (info->si_code == SI_TIMER) has_timer_fired = true;
    };
    ::sigaction(kWakeSignal, &action, nullptr);
    sigemptyset(&signals_);
    sigaddset(&signals_, kWakeSignal);
    ::pthread_sigmask(SIG_UNBLOCK, &signals_, nullptr);
  }
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  // The handler stays, since restoring the default action would discard every thread's pending
  // wake-ups.
  ~Interruptible() { ::pthread_sigmask(SIG_BLOCK, &signals_, nullptr); }

  static inline std::atomic<bool> has_timer_fired = false;

 private:
  sigset_t signals_{};
};

constexpr std::chrono::microseconds kLeadTime{300};

enum class Trial { CutShort, Whole, NeverRang };

// A timer on a CPU clock fires only at a kernel tick, and reading until one comes would take
// milliseconds of CPU time. Recent kernels tick at the multiples of their period.
void sleep_until_just_before_kernel_tick() {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  const std::chrono::nanoseconds period(std::max(resolution.tv_nsec, 1L));
  const auto soonest = std::chrono::steady_clock::now() + kLeadTime;
  std::this_thread::sleep_until(soonest - soonest.time_since_epoch() % period + period - kLeadTime);
}

// Reads from /dev/zero, which gives a short count as soon as a signal is pending, until a timer on
// `clock` has fired.
Trial read_until_signalled(clockid_t clock, std::chrono::nanoseconds delay) {
  // A read takes some 200 µs, which is hundreds of times as long as the gap between two of them.
  constexpr std::size_t kPieceBytes = 4 << 10;
  // These reads take many kernel ticks in all, so the limit is met only where timers do not work.
  constexpr int kMostReads = 3000;
  const FileDescriptor zeros(::open("/dev/zero", O_RDONLY | O_CLOEXEC));
  std::vector<char> piece(kPieceBytes);
  const std::vector<iovec> pieces(IOV_MAX, {piece.data(), piece.size()});
  SignalTimer timer(clock, own_thread_id(), kWakeSignal);
  sleep_until_just_before_kernel_tick();
  Interruptible::has_timer_fired = false;
  timer.fire_after(delay);
  for (int read = 0; read < kMostReads; ++read) {
    const ssize_t size = ::readv(zeros.get(), pieces.data(), IOV_MAX);
    if (!Interruptible::has_timer_fired) continue;
    return size == static_cast<ssize_t>(IOV_MAX * kPieceBytes) ? Trial::Whole : Trial::CutShort;
  }
  return Trial::NeverRang;
}

}  // namespace

bool alarms_wait_for_user_mode() {
  // A signal can by chance come between two reads, so the trial is repeated.
  constexpr int kTrials = 3;
  const auto gives = [](Trial outcome, clockid_t clock, std::chrono::nanoseconds delay) {
    return read_until_signalled(clock, delay) == outcome;
  };
  const Interruptible interruptible;
  // A plain timer shows that the trial can detect a signal in the middle of a call.
  const bool is_sensitive =
      gives(Trial::CutShort, CLOCK_MONOTONIC, 50us) || gives(Trial::CutShort, CLOCK_MONOTONIC, 1ms);
  bool waits = is_sensitive;
  for (int trial = 0; trial < kTrials && waits; ++trial)
    waits = gives(Trial::Whole, own_thread_clock_id(), 1ns);
  return waits;
}

std::optional<AlarmClock> safe_alarm_clock(bool may_test) {
  static std::atomic<bool> has_begun = false, waits_for_user_mode = false;
  if (may_test && !has_begun && !has_begun.exchange(true)) {
    has_begun = BackgroundWorker::shared().post([] {
      try {
        waits_for_user_mode = alarms_wait_for_user_mode();
      } catch (const std::system_error&) {
        waits_for_user_mode = false;
      }
    });
  }
  if (waits_for_user_mode) return AlarmClock::UserAndSystem;
  // A tickless core counts user time as the thread enters the kernel, so there a tick in the middle
  // of a system call can find that the user time has grown.
  return has_tickless_cores() ? std::nullopt : std::optional(AlarmClock::User);
}

CpuAlarm::CpuAlarm(pid_t pid, AlarmClock clock, pid_t listener, int label)
    : clock_(clock),
      pid_(pid),
      listener_(listener),
      timer_(cpu_clock_id(pid, clock), listener, kWakeSignal, label) {}

void CpuAlarm::set() {
  timer_.fire_after(1ns);
  user_time_when_set_ = user_time_of(pid_);
}

bool CpuAlarm::may_have_rung_in_call() const {
  // Only a kernel tick in user mode advances that clock, and the first such tick rings the alarm.
  const bool rang_in_user_mode =
      clock_ == AlarmClock::User ||
      (!has_tickless_cores() && user_time_of(pid_) > user_time_when_set_);
  return !rang_in_user_mode && may_have_io_uring(pid_);
}

std::unique_ptr<CpuAlarm> CpuAlarm::open(pid_t pid, AlarmClock clock, pid_t listener, int label) {
  try {
    return std::make_unique<CpuAlarm>(pid, clock, listener, label);
  } catch (const std::system_error&) {
    return nullptr;
  }
}

}  // namespace pysample::os
