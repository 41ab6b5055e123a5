#include "signal_sentinel.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>

#include "child.hpp"
#include "pysample/os/procfs.hpp"
#include "signals.hpp"

namespace pysample::job {
namespace {

// How long the sentinel waits for its own copy of a signal, since Slurm and pkill signal a job's
// processes one by one.
constexpr timespec kGrace{.tv_sec = 0, .tv_nsec = 10'000'000};
constexpr int kStoppedPollMs = 200;
constexpr int kAnswerTimeoutMs = 5000;
constexpr int kContinueWrapper = 0;  // In place of a signal's number.

struct Question {
  int signal = 0;
  pid_t sender = 0;
};

bool readable(int socket, int timeout_ms) {
  pollfd watched{socket, POLLIN, 0};
  return ::poll(&watched, 1, timeout_ms) > 0;
}

// Names the sentinel "witness". Users see that name in ps, so it must stay. The command line gets
// the program's words and none of pysample's, so that `pkill -f` matches the sentinel whenever it
// matches the program's command.
void take_name(const std::vector<std::string>& command) {
  ::prctl(PR_SET_NAME, "witness");
  std::string title = "witness:";
  for (const std::string& word : command) title += " " + word;
  const std::size_t room = os::read_proc(::getpid(), "cmdline").value_or("").size();
  if (room == 0) return;
  title.resize(room - 1, '\0');
  std::copy(title.begin(), title.end(), program_invocation_name);
}

bool got(const Question& question) {
  const sigset_t set = only(question.signal);
  siginfo_t info{};
  while (::sigtimedwait(&set, &info, &kGrace) > 0) {
    if (info.si_pid == question.sender) return true;
  }
  return false;
}

// Continues the wrapper once the program is no longer stopped. Returns early at the next question,
// which shows that the wrapper is running again.
void wake_with_program(int socket, pid_t wrapper, pid_t program) {
  while (!readable(socket, kStoppedPollMs)) {
    const auto stat = os::process_stat(program);
    if (stat && (stat->state == 'T' || stat->state == 't')) continue;
    const auto own = os::process_stat(wrapper);
    if (own && own->state == 'T') ::kill(wrapper, SIGCONT);
    return;
  }
}

void serve(int socket, pid_t wrapper, pid_t program) {
  for (Question question; ::recv(socket, &question, sizeof question, 0) > 0;) {
    if (question.signal == kContinueWrapper) {
      wake_with_program(socket, wrapper, program);
    } else {
      const bool answer = got(question);
      ::send(socket, &answer, sizeof answer, MSG_NOSIGNAL);
    }
  }
}

}  // namespace

SignalSentinel::SignalSentinel(pid_t program, const std::vector<std::string>& command) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = os::FileDescriptor(ends[0]);
  const os::FileDescriptor theirs(ends[1]);
  const pid_t wrapper = ::getpid();
  pid_ = ::fork();
  if (pid_ != 0) return;
  close_descriptors_except(theirs.get());
  take_name(command);
  serve(theirs.get(), wrapper, program);
  std::_Exit(EXIT_SUCCESS);
}

SignalSentinel::~SignalSentinel() {
  if (pid_ <= 0 || ::waitpid(pid_, nullptr, WNOHANG) != 0) return;
  ::kill(pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

std::optional<bool> SignalSentinel::also_got(int signal, pid_t sender) {
  // A SIGSTOP to the group stops the sentinel too, and a SIGCONT to the wrapper alone leaves the
  // sentinel stopped.
  if (socket_ && pid_ > 0 && peek_stop(pid_) != 0) ::kill(pid_, SIGCONT);
  const Question question{signal, sender};
  bool answer = false;
  if (::send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL) > 0 &&
      readable(socket_.get(), kAnswerTimeoutMs) &&
      ::recv(socket_.get(), &answer, sizeof answer, 0) > 0) {
    return answer;
  }
  socket_ = {};  // A late answer would be mistaken for the answer to the next question.
  return std::nullopt;
}

void SignalSentinel::continue_wrapper_with_program() {
  const Question question{.signal = kContinueWrapper};
  ::send(socket_.get(), &question, sizeof question, MSG_NOSIGNAL);
}

}  // namespace pysample::job
