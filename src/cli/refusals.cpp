#include "refusals.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "messages.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::cli {
namespace {

using Reason = capture::Refusal::Reason;

constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;
// Values of kernel.yama.ptrace_scope.
constexpr int kYamaDescendantsOnly = 1;
constexpr int kYamaRootOnly = 2;

bool belongs_to_another_user(pid_t pid) {
  const auto owner = os::status_field(pid, "Uid");
  // /proc may be mounted with `hidepid`, which hides other users' processes.
  return owner ? std::stoul(*owner) != ::getuid() : ::kill(pid, 0) != 0 && errno == EPERM;
}

std::string why_no_permission(pid_t pid, bool launched) {
  if (belongs_to_another_user(pid)) {
    return "it belongs to another user; run pysample as that user, or with sudo";
  }
  int scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> scope;
  if (scope == kYamaDescendantsOnly && !launched) {
    return "kernel.yama.ptrace_scope is 1, which lets you watch only programs that you start "
           "under pysample. Either:\n"
           "  start it as `pysample record -- COMMAND`, which needs no privilege;\n"
           "  have it call prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY) first;\n"
           "  use sudo, or ask for `sysctl kernel.yama.ptrace_scope=0`";
  }
  if (scope > kYamaDescendantsOnly) {
    return fmt::format(
        "kernel.yama.ptrace_scope is {}, which lets {} watch a process; ask the administrator "
        "for a value of 0 or 1",
        scope, scope == kYamaRootOnly ? "only root" : "nobody");
  }
  return "it is setuid or not dumpable, or a container forbids ptrace; use sudo, or give the "
         "container --cap-add SYS_PTRACE";
}

// Names the first process with the start of its command, and counts the others.
std::string name_processes(const std::vector<pid_t>& pids) {
  constexpr std::size_t kShownWords = 3;
  constexpr std::size_t kLongestShownWord = 60;
  std::vector<std::string> shown;
  for (const std::string& word : os::command_line(pids.front())) {
    const std::string name = std::filesystem::path(word).filename();
    if (name.empty() || name.size() > kLongestShownWord || shown.size() == kShownWords) break;
    shown.push_back(shell_word(name));
  }
  return fmt::format("process {} ({}){}", pids.front(), fmt::join(shown, " "),
                     pids.size() > 1 ? fmt::format(", like {} more,", pids.size() - 1) : "");
}

}  // namespace

std::string explain(const job::LeftOut& processes) {
  const std::string subject = name_processes(processes.pids);
  const std::string attach = fmt::format("pysample record --pid {}", processes.pids.front());
  switch (processes.reason) {
    case job::LeftOut::Reason::Unproven:
      return fmt::format(
          "{} has detached from its parent, and is not sampled. If it is part of the program, run "
          "`{}`",
          subject, attach);
    case job::LeftOut::Reason::Unreadable:
      return fmt::format(
          "{} has detached from the program, and pysample has no permission to read it; keep it in "
          "the foreground, or run `sudo {}`",
          subject, attach);
    case job::LeftOut::Reason::UnreadableWorker:
      return fmt::format(
          "{} was started by MPI_Comm_spawn, and pysample has no permission to read it; put "
          "pysample before the launcher: `pysample record -- mpiexec ...`",
          subject);
    case job::LeftOut::Reason::StillRunning:
      break;
  }
  return fmt::format("{} still runs, but sampling has ended with the program; to go on, run `{}`",
                     subject, attach);
}

std::string explain(const job::RefusedProcess& refused, const std::vector<std::string>& command) {
  const pid_t pid = refused.pid;
  const bool launched = !command.empty();
  const bool is_hidden = refused.refusal.reason == Reason::Gone && belongs_to_another_user(pid);
  switch (is_hidden ? Reason::NoPermission : refused.refusal.reason) {
    case Reason::Unsupported:
      return fmt::format(
          "process {} runs {}; pysample samples CPython 3.6 to 3.15, so use one of "
          "those, or look for a newer pysample",
          pid, refused.refusal.found);
    case Reason::Stripped:
      return fmt::format(
          "process {} embeds a Python before 3.13 and has no symbols; link it with "
          "-rdynamic, or do not strip it",
          pid);
    case Reason::NoPermission:
      return fmt::format("no permission to read process {}: {}", pid,
                         why_no_permission(pid, launched));
    case Reason::Starting:
      return fmt::format(
          "process {} has loaded {} but did not start it; record while it runs "
          "Python code",
          pid, refused.refusal.found);
    case Reason::NotPython:
    case Reason::Gone:
      break;
  }
  if (launched) {
    return fmt::format(
        "no profile: {} ran no Python on this host, or ended within milliseconds; "
        "put pysample right before the Python command",
        shell_word(command[0]));
  }
  if (refused.refusal.reason == Reason::Gone) {
    return fmt::format("no such process: {}; find the right id with `pgrep -a python`", pid);
  }
  const auto words = os::command_line(pid);
  return fmt::format(
      "process {} ({}) is not Python and has no Python child; find the right id "
      "with `pgrep -a python`",
      pid, words.empty() ? "no command" : shell_word(words[0]));
}

std::string explain(const job::LaunchError& error, const std::string& program) {
  if (exit_status_of(error) == kNotFound && !std::filesystem::exists(program)) {
    return fmt::format("cannot run {}: command not found; check its name and PATH",
                       shell_word(program));
  }
  return fmt::format("cannot run {}: {}; for a script, name its interpreter, as in `-- python {}`",
                     shell_word(program), error.code().message(), shell_word(program));
}

std::string explain(const capture::Notice& notice) {
  switch (notice.kind) {
    case capture::Notice::Kind::CannotStop:
      return fmt::format(
          "a debugger or another profiler holds process {}, so running threads are read without a "
          "stop and may show only Python frames",
          notice.pid);
    case capture::Notice::Kind::NoAsyncio:
      return fmt::format(
          "--async needs Python 3.14 or later, and process {} runs {}; only the running task is "
          "shown",
          notice.pid, notice.detail);
    case capture::Notice::Kind::NoGpu:
      return fmt::format("no GPU figures: {}; the recording goes on without them", notice.detail);
    case capture::Notice::Kind::UnknownMpi:
      return fmt::format(
          "--mpi knows Open MPI, the MPICH family and the standard ABI, but not {}; the program "
          "runs as without --mpi",
          shell_word(notice.detail));
    case capture::Notice::Kind::NoMpi:
      return "--mpi has seen no MPI library, so there are no counts of calls. If the program uses "
             "MPI, put pysample right before python, so that nothing between them drops LD_PRELOAD";
    case capture::Notice::Kind::NoAllocations:
      return "--memory has seen no allocations. Put pysample right before python, so that nothing "
             "between them drops LD_PRELOAD. A program that has a malloc of its own, loads "
             "Python only after it has started, or runs in another container, cannot be followed";
    case capture::Notice::Kind::LatePython:
      return fmt::format(
          "process {} had computed for {} s when it started Python; the profile begins there",
          notice.pid, notice.detail);
    case capture::Notice::Kind::Stalled:
      return "warning: the file system has not answered for 5 s; the program goes on, and pysample "
             "waits until it answers or SIGTERM comes. Use -o to write to a local disk";
    case capture::Notice::Kind::GaveUp:
      return "warning: giving up, because the file system has not answered; a recording keeps what "
             "had been written to it";
    case capture::Notice::Kind::WriteFailed:
      break;
  }
  return fmt::format(
      "warning: cannot write {}; the program goes on unsampled, and the file keeps what came "
      "before",
      notice.detail);
}

int exit_status_of(const job::LaunchError& error) {
  return error.code() == std::errc::no_such_file_or_directory ? kNotFound : kNotExecutable;
}

}  // namespace pysample::cli
