#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include <system_error>
#include "pysample/os/file_descriptor.hpp"

namespace pysample::cli {

// Keeps a launched program off the terminal while `top` draws there. The program's output goes to
// an unnamed file, since a pipe would block the program when full, or kill it if pysample died.
class HeldOutput {
 public:
  HeldOutput()
      : terminal_(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)),
        errors_(::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) {
    std::FILE* file = std::tmpfile();
    if (file == nullptr)
      throw std::system_error(errno, std::generic_category(), "cannot make a temporary file");
    file_ = os::FileDescriptor(::fcntl(::fileno(file), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    static_cast<void>(std::fclose(file));
    ::fcntl(file_.get(), F_SETFL, O_APPEND);
    ::dup2(os::FileDescriptor(::open("/dev/null", O_RDONLY | O_CLOEXEC)).get(), STDIN_FILENO);
    ::dup2(file_.get(), STDOUT_FILENO);
    if (::isatty(STDERR_FILENO) == 1) ::dup2(file_.get(), STDERR_FILENO);
  }
  HeldOutput(const HeldOutput&) = delete;
  HeldOutput& operator=(const HeldOutput&) = delete;
  ~HeldOutput() {
    pass_on();
    ::dup2(errors_.get(), STDERR_FILENO);
  }

  // Prints what has come since the last call.
  void pass_on() {
    std::array<char, 4096> block{};
    for (ssize_t size = 0;
         (size = ::pread(file_.get(), block.data(), block.size(), passed_)) > 0;) {
      const ssize_t written =
          ::write(terminal_.get(), block.data(), static_cast<std::size_t>(size));
      if (written <= 0) return;
      passed_ += written;
    }
  }

 private:
  os::FileDescriptor terminal_, errors_, file_;
  off_t passed_ = 0;
};

}  // namespace pysample::cli
