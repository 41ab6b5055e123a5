#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "pysample/os/file_descriptor.hpp"

namespace pysample::job {

// A signal does not say whether it was sent to one process or to many. The sentinel is an idle
// child in our process group: a signal that reached it as well has also reached the program.
class SignalSentinel {
 public:
  // Forks, so no other thread may be running. All signals must be blocked.
  SignalSentinel(pid_t program, const std::vector<std::string>& command);
  SignalSentinel(const SignalSentinel&) = delete;
  SignalSentinel& operator=(const SignalSentinel&) = delete;
  ~SignalSentinel();

  [[nodiscard]] pid_t pid() const { return pid_; }

  // Whether it got `signal` from `sender` too. Empty if the sentinel is gone.
  std::optional<bool> also_got(int signal, pid_t sender);

  // Has it continue this process once the program is no longer stopped, since someone may continue
  // the program alone.
  void wake_us_with_program();

 private:
  os::FileDescriptor socket_;
  pid_t pid_ = -1;
};

}  // namespace pysample::job
