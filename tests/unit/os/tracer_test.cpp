#include "pysample/os/tracer.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <future>
#include <thread>

#include "catch.hpp"

using namespace pysample::os;
using namespace std::chrono_literals;

namespace {

// Gets SIGSTOP after the rescue timer has fired, and before its signal was taken. Returns only if
// something continues this process.
void stop_amid_rescue() {
  sigset_t signals;
  sigfillset(&signals);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  Tracer tracer(0);
  // A process may not trace itself, but the timers are set before the kernel says so.
  tracer.request_stop(::getpid(), [] { return true; });
  while (::sigpending(&signals) == 0 && sigismember(&signals, SIGCONT) == 0)
    std::this_thread::sleep_for(1ms);
  ::kill(::getpid(), SIGSTOP);
}

}  // namespace

TEST_CASE("A tracer is continued although SIGSTOP has discarded the rescue timer's signal") {
  const pid_t child = ::fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    stop_amid_rescue();
    std::_Exit(EXIT_SUCCESS);
  }
  int status = 0;
  auto end = std::async(std::launch::async, [&] { return ::waitpid(child, &status, 0); });
  if (end.wait_for(10s) == std::future_status::timeout) ::kill(child, SIGKILL);
  REQUIRE(end.get() == child);
  CHECK(status == 0);
}
