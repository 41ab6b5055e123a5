#include "pysample/os/cpu_alarm.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/uio.h>

#include <atomic>
#include <climits>
#include <system_error>
#include <vector>

#include "pysample/os/background_worker.hpp"
#include "pysample/os/cores.hpp"
#include "pysample/os/file_descriptor.hpp"

namespace pysample::os {
namespace {

using namespace std::chrono_literals;

// The kernel's encoding of a process's clock, which clock_getcpuclockid gives for no tick-based
// one.
clockid_t cpu_clock_id(pid_t pid, AlarmClock clock) {
  return static_cast<clockid_t>(~static_cast<unsigned>(pid) << 3 | static_cast<unsigned>(clock));
}

// The same for the calling thread's user and system time.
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

enum class Trial { CutShort, Whole, NeverRang };

// Reads from /dev/zero, which gives a short count as soon as a signal is pending, until a timer on
// `clock` has fired.
Trial read_until_signalled(clockid_t clock, std::chrono::nanoseconds delay) {
  constexpr std::size_t kPieceBytes = 64 << 10;
  // These reads take many kernel ticks in all, so the limit is met only where timers do not work.
  constexpr int kMostReads = 200;
  const FileDescriptor zeros(::open("/dev/zero", O_RDONLY | O_CLOEXEC));
  std::vector<char> piece(kPieceBytes);
  const std::vector<iovec> pieces(IOV_MAX, {piece.data(), piece.size()});
  SignalTimer timer(clock, own_thread_id(), kWakeSignal);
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
  // A signal can by chance come between two reads, so each outcome gets two tries.
  const auto gives = [](Trial outcome, clockid_t clock, std::chrono::nanoseconds delay) {
    return read_until_signalled(clock, delay) == outcome;
  };
  const Interruptible interruptible;
  // A plain timer shows that the trial can detect a signal in the middle of a call.
  const bool is_sensitive =
      gives(Trial::CutShort, CLOCK_MONOTONIC, 50us) || gives(Trial::CutShort, CLOCK_MONOTONIC, 1ms);
  return is_sensitive && gives(Trial::Whole, own_thread_clock_id(), 1ns) &&
         gives(Trial::Whole, own_thread_clock_id(), 1ns);
}

std::optional<AlarmClock> safe_alarm_clock() {
  static std::atomic<bool> has_begun = false, waits_for_user_mode = false;
  if (!has_begun && !has_begun.exchange(true)) {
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
      listener_(listener),
      timer_(cpu_clock_id(pid, clock), listener, kWakeSignal, label) {}

std::unique_ptr<CpuAlarm> CpuAlarm::open(pid_t pid, AlarmClock clock, pid_t listener, int label) {
  try {
    return std::make_unique<CpuAlarm>(pid, clock, listener, label);
  } catch (const std::system_error&) {
    return nullptr;
  }
}

}  // namespace pysample::os
