// An alarm is a timer on another process's CPU clock, which anyone may set. The kernel notices its
// expiry at the next kernel tick that finds one of the process's threads running. That thread then
// rings the alarm itself, on its own core, and on its way back to user mode.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>

#include "pysample/os/wakeups.hpp"

namespace pysample::os {

enum class AlarmClock : std::uint8_t {
  // The values are the kernel's.
  UserAndSystem = 0,
  User = 1,  // Only a tick that interrupts user mode counts, so system calls never ring the alarm.
};

// Whether the kernel lets a thread finish its system call before it rings an alarm, as Linux does
// from 5.9 on x86-64. This tries it on the calling thread, for about five kernel ticks. It may
// swallow a kWakeSignal that was meant for any thread of this process.
bool alarms_wait_for_user_mode();

// The best clock whose alarms are known to ring only outside system calls, if there is one. The
// first call with `may_test` has the kernel tested in the background.
std::optional<AlarmClock> safe_alarm_clock(bool may_test);

class CpuAlarm {
 public:
  // The alarm wakes `listener`, a thread of this process, with `label`. Null if the process is gone
  // or the user may have no more timers.
  static std::unique_ptr<CpuAlarm> open(pid_t pid, AlarmClock clock, pid_t listener, int label);
  CpuAlarm(pid_t pid, AlarmClock clock, pid_t listener, int label);

  // It rings once.
  void set();
  void turn_off() { timer_.turn_off(); }
  [[nodiscard]] bool is_for(AlarmClock clock, pid_t listener) const {
    return clock == clock_ && listener == listener_;
  }

  // A wait for an io_uring does the work that the kernel has put off until user mode, so it can
  // ring an alarm in the middle of a system call. Ask this while the thread that rang stands still.
  [[nodiscard]] bool may_have_rung_in_call() const;

 private:
  AlarmClock clock_;
  pid_t pid_, listener_;
  std::chrono::nanoseconds user_time_when_set_{};
  SignalTimer timer_;
};

}  // namespace pysample::os
