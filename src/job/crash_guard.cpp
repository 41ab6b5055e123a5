#include "crash_guard.hpp"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <optional>
#include <string_view>

namespace pysample::job {
namespace {

constexpr std::array kFaults{SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};

std::optional<pthread_t> main_thread;
std::atomic<bool> crashed = false;

void on_fault(int signal, siginfo_t* info, void* /*context*/) {
  if (info->si_code == SI_USER || info->si_code == SI_QUEUE) {
    ::pthread_sigqueue(main_thread.value_or(0), signal, sigval{.sival_int = info->si_pid});
    return;
  }
  constexpr std::string_view kMessage =
      "pysample: warning: sampling has stopped, because of a bug in pysample; the program goes on, "
      "and the file keeps what came before\n";
  if (!crashed.exchange(true)) {
    [[maybe_unused]] const auto written = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  }
  ::syscall(SYS_exit, 0);
}

}  // namespace

void install_crash_guard() {
  main_thread = ::pthread_self();
  struct sigaction action {};
  action.sa_sigaction = on_fault;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : kFaults) ::sigaction(signal, &action, nullptr);
}

void guard_this_thread() {
  if (!main_thread) return;
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : kFaults) sigaddset(&set, signal);
  ::pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

bool has_crashed() { return crashed; }

void restore_sender(siginfo_t& info) {
  if (info.si_code != SI_QUEUE || info.si_pid != ::getpid()) return;
  info.si_code = SI_USER;
  info.si_pid = info.si_value.sival_int;
}

}  // namespace pysample::job
