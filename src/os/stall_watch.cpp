#include "pysample/os/stall_watch.hpp"

#include <pthread.h>

#include <algorithm>

namespace pysample::os {

using namespace std::chrono_literals;

StallWatch::Work::Work(StallWatch& watch) : watch_(watch) {
  ::pthread_getcpuclockid(::pthread_self(), &clock_);
  const std::scoped_lock lock(watch_.mutex_);
  watch_.under_way_.push_back(this);
}

StallWatch::Work::~Work() {
  const std::scoped_lock lock(watch_.mutex_);
  watch_.under_way_.remove(this);
}

std::chrono::seconds StallWatch::check() {
  const auto now = std::chrono::steady_clock::now();
  const bool counts = now >= next_count_;
  if (counts) next_count_ = now + 1s;
  std::chrono::seconds longest{};
  const std::scoped_lock lock(mutex_);
  for (Work* work : under_way_) {
    if (timespec used{}; counts && ::clock_gettime(work->clock_, &used) == 0) {
      const bool has_run =
          used.tv_sec != work->cpu_time_.tv_sec || used.tv_nsec != work->cpu_time_.tv_nsec;
      work->stalled_for_ = has_run ? 0s : work->stalled_for_ + 1s;
      work->cpu_time_ = used;
    }
    longest = std::max(longest, work->stalled_for_);
  }
  return longest;
}

}  // namespace pysample::os
