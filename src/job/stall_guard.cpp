#include "stall_guard.hpp"

#include <future>
#include <utility>

#include "signals.hpp"

namespace pysample::job {
namespace {

using namespace std::chrono_literals;
using Kind = capture::Notice::Kind;

// A busy parallel file system often takes a second or two.
constexpr auto kWarnAfter = 5s;
// Schedulers follow SIGTERM with SIGKILL after some tens of seconds, and a user sooner.
constexpr auto kGiveUpAfter = 3s;

}  // namespace

bool StallGuard::should_give_up(bool is_asked_to_end) {
  const auto stalled_for = watch_.check();
  const bool gives_up = is_asked_to_end && stalled_for >= kGiveUpAfter;
  if (gives_up) {
    listener_.notice({Kind::GaveUp});
  } else if (stalled_for >= kWarnAfter && !std::exchange(has_warned_, true)) {
    listener_.notice({Kind::Stalled});
  }
  return gives_up;
}

void StallGuard::run(const std::function<void()>& action) {
  auto result = std::async([&] {
    const os::StallWatch::Work work(watch_);
    action();
  });
  while (result.wait_for(1s) == std::future_status::timeout) {
    const bool is_terminated = is_pending(SIGTERM);
    if (should_give_up(is_terminated || is_pending(SIGINT)))
      die_by(is_terminated ? SIGTERM : SIGINT);
  }
  result.get();
}

}  // namespace pysample::job
