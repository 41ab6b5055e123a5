#include "pysample/job/piped_command.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "child.hpp"

namespace pysample::job {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw LaunchError(errno, std::generic_category());
    reader = os::FileDescriptor(ends[0]);
    writer = os::FileDescriptor(ends[1]);
  }
  os::FileDescriptor reader, writer;
};

}  // namespace

PipedCommand::PipedCommand(const std::vector<std::string>& command,
                           bool (*is_hidden)(std::string_view)) {
  reserve_standard_descriptors();
  // A parent may have left SIGCHLD ignored, and the kernel would then keep no exit status.
  std::signal(SIGCHLD, SIG_DFL);  // NOLINT(cert-err33-c): it cannot fail for this signal.
  std::vector<std::string> words = command;
  std::vector<char*> argv(words.size() + 1), variables;
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!is_hidden(text.substr(0, text.find('=')))) variables.push_back(*entry);
  }
  variables.push_back(nullptr);
  Pipe input, output, failure;
  pid_ = ::fork();
  if (pid_ < 0) throw LaunchError(errno, std::generic_category());
  if (pid_ == 0) {
    ::setsid();
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);
    ::dup2(input.reader.get(), STDIN_FILENO);
    ::dup2(output.writer.get(), STDOUT_FILENO);
    ::dup2(output.writer.get(), STDERR_FILENO);
    ::execvpe(argv[0], argv.data(), variables.data());
    const int error = errno;
    ::_exit(::write(failure.writer.get(), &error, sizeof error) > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
  }
  failure.writer = {};
  if (int error = 0; ::read(failure.reader.get(), &error, sizeof error) > 0) {
    ::waitpid(pid_, nullptr, 0);
    throw LaunchError(error, std::generic_category());
  }
  input_ = std::move(input.writer);
  output_ = std::move(output.reader);
}

// srun may need half a minute to give up on a frozen host, which is no reason for the user to wait.
PipedCommand::~PipedCommand() {
  if (pid_ != 0 && ::waitpid(pid_, nullptr, WNOHANG) == 0) ::kill(pid_, SIGTERM);
}

bool PipedCommand::read_lines(std::chrono::milliseconds limit,
                              const std::function<void(std::string_view)>& take) {
  // A pipe holds this much.
  constexpr std::size_t kMostBytes = std::size_t{64} << 10;
  pollfd request{output_.get(), POLLIN, 0};
  if (::poll(&request, 1, static_cast<int>(limit.count())) <= 0) return true;
  const std::size_t old_size = unread_.size();
  unread_.resize(old_size + kMostBytes);
  const ssize_t count = ::read(output_.get(), &unread_[old_size], kMostBytes);
  unread_.resize(old_size + static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  if (count == 0) output_ = {};
  if (!unread_.empty() && (count == 0 || old_size > kMostBytes)) unread_ += '\n';
  std::size_t start = 0;
  for (std::size_t end = 0; (end = unread_.find('\n', start)) != std::string::npos; start = end + 1)
    take(std::string_view(unread_).substr(start, end - start));
  unread_.erase(0, start);
  return has_ended() || ::poll(&request, 1, 0) == 0 ||
         static_cast<std::size_t>(count) < kMostBytes / 2;
}

void PipedCommand::interrupt() const {
  if (pid_ != 0) ::kill(-pid_, SIGINT);
}

bool PipedCommand::has_succeeded() {
  int status = 0;
  return ::waitpid(std::exchange(pid_, 0), &status, 0) > 0 && status == 0;
}

}  // namespace pysample::job
