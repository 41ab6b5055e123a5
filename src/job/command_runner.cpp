#include "pysample/job/command_runner.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>

#include "child.hpp"

namespace pysample::job {
namespace {

// A launcher needs some seconds to end its ranks, and each rank's pysample to finish its file.
constexpr Seconds kTimeToEnd{10};
constexpr Seconds kLongestWait{3600};

}  // namespace

CommandRunner::CommandRunner() {
  // A parent may have left SIGCHLD ignored, and the kernel would then keep no exit status.
  std::signal(SIGCHLD, SIG_DFL);  // NOLINT(cert-err33-c): it cannot fail for this signal.
  ::sigemptyset(&awaited_);
  ::sigaddset(&awaited_, SIGCHLD);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    // nohup ignores SIGHUP on purpose, whereas a script ignores SIGINT for any background command.
    if (action.sa_handler != SIG_IGN || signal == SIGINT) ::sigaddset(&awaited_, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &awaited_, &inherited_);
}

CommandRunner::~CommandRunner() { ::pthread_sigmask(SIG_SETMASK, &inherited_, nullptr); }

pid_t CommandRunner::start(const std::vector<std::string>& command) const {
  std::vector<std::string> words = command;
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  ::posix_spawnattr_setsigmask(&attributes, &inherited_);
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  pid_t child = 0;
  const int error = ::posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (error != 0) throw LaunchError(error, std::generic_category());
  return child;
}

int CommandRunner::next_signal(Seconds time) const {
  const auto nanos = std::chrono::nanoseconds(
      std::llround(std::clamp(time, Seconds(), kLongestWait).count() * 1e9));
  const timespec timeout{nanos / std::chrono::seconds(1),
                         (nanos % std::chrono::seconds(1)).count()};
  return std::max(0, ::sigtimedwait(&awaited_, nullptr, &timeout));
}

CommandRunner::Outcome CommandRunner::run(const std::vector<std::string>& command,
                                          std::optional<Seconds> limit) {
  const auto start_time = capture::Clock::now();
  const auto elapsed = [start_time] { return Seconds(capture::Clock::now() - start_time); };
  const pid_t child = start(command);
  Outcome outcome;
  Seconds deadline = limit.value_or(Seconds::max());
  bool is_ending = false;
  for (;;) {
    if (const auto exit = peek_exit(child)) {
      outcome.exit = *exit;
      break;
    }
    const int signal = next_signal(deadline - elapsed());
    if (signal == SIGCHLD || (signal == 0 && elapsed() < deadline)) continue;
    if (signal != 0) outcome.interruption = signal;
    outcome.has_timed_out = outcome.has_timed_out || (signal == 0 && !is_ending);
    ::kill(-child, std::exchange(is_ending, true) ? SIGKILL : SIGTERM);
    deadline = elapsed() + kTimeToEnd;
  }
  // The group keeps its id until its leader is reaped, so this reaches only what the command left.
  if (is_ending) ::kill(-child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return outcome;
}

std::string own_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

}  // namespace pysample::job
