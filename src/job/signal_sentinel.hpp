#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::job {

// A signal does not say whether it was sent to one process or to many. The signal sentinel is an
// idle child in pysample's process group, shown as "witness" in ps. A signal that reached both
// pysample and the sentinel has also reached the program.
class SignalSentinel {
 public:
  // Forks, so no other thread may be running. All signals must be blocked.
  SignalSentinel(pid_t program, const std::vector<std::string>& command);
  SignalSentinel(const SignalSentinel&) = delete;
  SignalSentinel& operator=(const SignalSentinel&) = delete;
  ~SignalSentinel();

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Whether the sentinel got `signal` from `sender` too. Empty if the sentinel does not answer.
  std::optional<bool> also_got(int signal, pid_t sender);

  // Asks the sentinel to continue this process once the program is no longer stopped, since someone
  // may send SIGCONT to the program alone.
  void continue_wrapper_with_program();

 private:
  os::FileDescriptor socket_;
  pid_t pid_ = -1;
};

}  // namespace pysample::job
