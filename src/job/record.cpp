#include "pysample/job/record.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "child.hpp"
#include "crash_guard.hpp"
#include "job_thread.hpp"
#include "pysample/job/placement.hpp"
#include "pysample/os/file_descriptor.hpp"
#include "pysample/os/tracer.hpp"
#include "signal_relay.hpp"
#include "signal_sentinel.hpp"
#include "signals.hpp"
#include "stall_guard.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;
using capture::Clock;

constexpr auto kForever = 3'600'000ms;
// The sampler consumes SIGCHLD, so the main thread polls for the program's stops: often for a while
// after a stop signal, and otherwise rarely, to catch a program that suspends itself.
constexpr auto kStopPoll = 1000ms;
constexpr auto kCloseStopPoll = 5ms;
constexpr auto kCloseWatch = 500ms;

// Checks that the output is writable. If the check made a folder, the destructor removes that
// folder unless it holds a file.
class CheckedOutput {
 public:
  CheckedOutput(const Request& request, const std::optional<profile::Placement>& placement,
                StallGuard& stalls) {
    if (!request.open_stream) stalls.run([&] { check(request.output, placement); });
  }
  CheckedOutput(const CheckedOutput&) = delete;
  CheckedOutput& operator=(const CheckedOutput&) = delete;
  ~CheckedOutput() {
    if (!made_.empty()) ::rmdir(made_.c_str());
  }

 private:
  void check(const OutputPlan& plan, const std::optional<profile::Placement>& placement) {
    // Other ranks may be about to use the folder.
    if (plan.create_folder && !placement && !std::filesystem::exists(plan.folder)) {
      made_ = plan.folder;
    }
    check_writable(plan, {placement, host_name(), ::getpid()});
  }

  std::filesystem::path made_;
};

// Ends this process as `exit` says, without waiting for the other threads.
[[noreturn]] void end_at_once(const Exit& exit) {
  if (exit.signal != 0) die_by(exit.signal);
  std::_Exit(exit.status);
}

// If SIGSTOP stops this process while it holds a thread of the program, the tracer's rescue timer
// continues this process. This function then releases the held thread and repeats the SIGSTOP.
void stop_again(const Signals& signals, JobThread& sampling) {
  if (!signals.should_be_stopped() || has_crashed()) return;
  sampling.while_paused([&] {
    if (signals.should_be_stopped()) ::kill(::getpid(), SIGSTOP);
  });
}

// Relays signals, stops and the exit status between the launched program and pysample's parent.
class Wrapper {
 public:
  Wrapper(Root root, const std::vector<std::string>& command, Signals& signals,
          const Request& request, Listener& listener, StallGuard& stalls)
      : program_(root.pid),
        signals_(signals),
        listener_(listener),
        stalls_(stalls),
        sentinel_(program_, command),
        relay_(program_, sentinel_),
        sampling_(std::move(root), request, listener, stalls.watch(),
                  [this] { return ran_to_its_end(); }) {}

  Exit supervise() {
    while (!sampling_.done() && !has_crashed()) {
      handle_signals(Clock::now() < watch_closely_until_ ? kCloseStopPoll : kStopPoll);
      os::reap_dead_tracees(program_);
      const auto exit = peek_exit(program_);
      if (stalls_.should_give_up(exit && (terminated_ || interrupted_)) && exit) end_at_once(*exit);
    }
    signals_.take_over_sigchld();
    // After a crash, a surviving thread may still consume SIGCHLD, so the exit is polled for.
    for (auto timeout = 0ms;; timeout = has_crashed() ? kStopPoll : kForever) {
      handle_signals(timeout);
      if (const auto exit = peek_exit(program_)) {
        ::waitpid(program_, nullptr, 0);
        if (has_crashed()) end_at_once(*exit);
        return *exit;
      }
    }
  }

 private:
  void handle_signals(std::chrono::milliseconds timeout) {
    while (auto info = signals_.next(std::exchange(timeout, 0ms))) {
      restore_sender(*info);
      if (os::is_rescue_signal(*info)) stop_again(signals_, sampling_);
      if (is_our_own(*info)) continue;
      const auto signal = info->si_signo;
      if (!signals_.was_ignored(signal)) {
        if (signal == SIGTERM || signal == SIGHUP) terminated_ = true;
        if (signal == SIGINT || signal == SIGQUIT) interrupted_ = true;
      }
      relay_.pass_on(*info);
      if (is_job_control_stop(signal)) watch_closely_until_ = Clock::now() + kCloseWatch;
    }
    mirror_stop();
  }

  // The shell waits for us, so it learns of Ctrl-Z only if we stop too.
  void mirror_stop() {
    const int signal = peek_stop(program_);
    if (!is_job_control_stop(signal)) return;
    const auto stop = [&] {
      sentinel_.continue_wrapper_with_program();
      stop_self(signal, [this] { return peek_stop(program_) != 0; });
    };
    if (has_crashed()) return stop();
    sampling_.while_paused([&] {
      listener_.suspending();
      stop();
    });
  }

  [[nodiscard]] bool ran_to_its_end() const {
    const auto exit = peek_exit(program_);
    if (!exit) return true;  // The duration is over.
    if (exit->signal != 0) return false;
    if (terminated_ || is_pending(SIGTERM)) return false;
    // A program that exits with 0 after Ctrl-C, as an interactive prompt does, was not cut short.
    return exit->status == 0 || !(interrupted_ || is_pending(SIGINT));
  }

  const pid_t program_;
  Signals& signals_;
  Listener& listener_;
  StallGuard& stalls_;
  std::atomic<bool> terminated_ = false;
  std::atomic<bool> interrupted_ = false;
  Clock::time_point watch_closely_until_;
  // Forks, so it must be constructed before `sampling_` starts its thread.
  SignalSentinel sentinel_;
  SignalRelay relay_;
  JobThread sampling_;
};

void attach(const Root& root, const Request& request, Listener& listener) {
  reserve_standard_descriptors();
  Signals signals;
  StallGuard stalls(listener);
  const CheckedOutput output(request, root.placement, stalls);
  raise_descriptor_limit();

  std::atomic<bool> complete = true;
  JobThread sampling(root, request, listener, stalls.watch(), [&] { return complete.load(); });
  while (!sampling.done()) {
    os::reap_dead_tracees(0);
    if (stalls.should_give_up(sampling.is_stopping())) end_at_once({.status = EXIT_FAILURE});
    if (const auto info = signals.next(kStopPoll)) {
      const auto signal = info->si_signo;
      if (os::is_rescue_signal(*info)) {
        stop_again(signals, sampling);
      } else if (signal == SIGINT) {
        // SIGINT counts even if it was ignored, since a script ignores it for each background
        // command.
        sampling.stop();
      } else if (signals.was_ignored(signal)) {
        continue;
      } else if (is_job_control_stop(signal)) {
        sampling.while_paused([&] {
          listener.suspending();
          stop_self(signal, [] { return true; });
        });
      } else if (signal == SIGTERM || signal == SIGHUP || signal == SIGQUIT || signal == SIGXCPU) {
        complete = false;
        sampling.stop();
      }
    }
  }
}

}  // namespace

void raise_descriptor_limit() {
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &limit);
  // In a process with several threads, each doubling of the table of descriptors waits for all
  // cores, which costs the sampler a tick or more. So one high descriptor makes the table grow now.
  constexpr rlim_t kTableSize = 4096;
  const auto highest = static_cast<int>(std::min(limit.rlim_cur, kTableSize) - 1);
  const os::FileDescriptor high(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, highest));
}

Exit record_command(const std::vector<std::string>& command, const Request& request,
                    Listener& listener) {
  reserve_standard_descriptors();
  Signals signals;
  const auto placement = placement_of(::getpid());
  StallGuard stalls(listener);
  const CheckedOutput output(request, placement, stalls);
  const pid_t program = launch(command, signals);
  install_crash_guard();
  release_inherited_descriptors();
  raise_descriptor_limit();
  return Wrapper({program, true, placement}, command, signals, request, listener, stalls)
      .supervise();
}

void record_process(pid_t pid, const Request& request, Listener& listener) {
  attach({pid, false, placement_of(pid)}, request, listener);
}

void record_job(const std::string& id, const Request& request, Listener& listener) {
  attach({.job = id}, request, listener);
}

}  // namespace pysample::job
