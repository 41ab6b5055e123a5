#include "child.hpp"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

namespace pysample::job {
namespace {

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    descriptors.push_back(std::stoi(entry.path().filename()));
  }
  return descriptors;
}

siginfo_t peek(pid_t child, int events) {
  siginfo_t info{};
  ::waitid(P_PID, static_cast<id_t>(child), &info, events | WNOHANG | WNOWAIT);
  return info;
}

}  // namespace

pid_t launch(const std::vector<std::string>& command, const Signals& signals) {
  std::vector<std::string> words = command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  // A successful exec closes the pipe; a failed one sends its errno.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw LaunchError(errno, std::generic_category());
  const os::FileDescriptor reader(ends[0]);
  pid_t child = 0;
  {
    const os::FileDescriptor writer(ends[1]);
    child = ::fork();
    if (child < 0) throw LaunchError(errno, std::generic_category());
    if (child == 0) {
      signals.restore_inherited();
      ::execvp(argv[0], argv.data());
      const int error = errno;
      [[maybe_unused]] const ssize_t sent = ::write(writer.get(), &error, sizeof error);
      std::_Exit(EXIT_FAILURE);
    }
  }
  int error = 0;
  if (::read(reader.get(), &error, sizeof error) <= 0) return child;
  ::waitpid(child, nullptr, 0);
  throw LaunchError(error, std::generic_category());
}

std::optional<Exit> peek_exit(pid_t child) {
  const siginfo_t info = peek(child, WEXITED);
  if (info.si_code == CLD_EXITED) return Exit{.status = info.si_status};
  if (info.si_code == CLD_KILLED || info.si_code == CLD_DUMPED) {
    return Exit{.signal = info.si_status};
  }
  return std::nullopt;
}

int peek_stop(pid_t child) {
  const siginfo_t info = peek(child, WSTOPPED);
  return info.si_code == CLD_STOPPED ? info.si_status : 0;
}

void reserve_standard_descriptors() {
  for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor) {
    // open takes the lowest free number, which is this one.
    if (::fcntl(descriptor, F_GETFD) < 0) ::open("/dev/null", O_RDWR | O_CLOEXEC);
  }
}

void release_inherited_descriptors() {
  // Hydra kills the whole job as soon as the PMI descriptor of a crashed rank closes. Keeping a
  // copy open leaves time to finish that rank's file.
  const char* const pmi = std::getenv("PMI_FD");  // NOLINT(concurrency-mt-unsafe): one thread yet.
  for (const int descriptor : open_descriptors()) {
    const bool inherited = ::fcntl(descriptor, F_GETFD) == 0;  // Ours all close on exec.
    const bool is_pmi = pmi != nullptr && std::to_string(descriptor) == pmi;
    if (inherited && descriptor != STDERR_FILENO && !is_pmi) ::close(descriptor);
  }
  reserve_standard_descriptors();
}

void close_descriptors_except(int kept) {
  for (const int descriptor : open_descriptors()) {
    if (descriptor != kept) ::close(descriptor);
  }
}

}  // namespace pysample::job
