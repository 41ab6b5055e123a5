#include "pysample/os/cores.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>

#include "pysample/os/kernel_file.hpp"

namespace pysample::os {
namespace {

// There can be a pinned thread for each of hundreds of cores, and jobs often limit their address
// space.
constexpr std::size_t kPinnedStackBytes = std::size_t{512} << 10;

// The kernel allows 8,192 cores, more than a cpu_set_t holds.
using CoreMask = std::array<cpu_set_t, 8192 / CPU_SETSIZE>;

}  // namespace

unsigned own_core() { return static_cast<unsigned>(::sched_getcpu()); }

std::optional<unsigned> only_core_of(pid_t tid) {
  // On a host with more cores than this mask holds, the call fails, and no thread counts as pinned.
  cpu_set_t mask;
  if (::sched_getaffinity(tid, sizeof mask, &mask) != 0 || CPU_COUNT(&mask) != 1)
    return std::nullopt;
  unsigned core = 0;
  while (!CPU_ISSET(core, &mask)) ++core;
  return core;
}

bool move_own_thread(std::optional<unsigned> core) {
  CoreMask mask{};
  if (core) {
    CPU_SET_S(*core, sizeof mask, mask.data());
  } else {
    ::sched_getaffinity(::getpid(), sizeof mask, mask.data());
  }
  return ::sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

bool has_tickless_cores() {
  static const bool has_some = [] {
    std::array<char, 64> list{};
    return KernelFile("/sys/devices/system/cpu/nohz_full").read(list).find_first_of("0123456789") !=
           std::string_view::npos;
  }();
  return has_some;
}

PinnedThread::PinnedThread(unsigned core, std::function<void()> body) : body_(std::move(body)) {
  CoreMask mask{};
  CPU_SET_S(core, sizeof mask, mask.data());
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, kPinnedStackBytes);
  ::pthread_attr_setaffinity_np(&attributes, sizeof mask, mask.data());
  const auto run = [](void* self) -> void* {
    static_cast<PinnedThread*>(self)->body_();
    return nullptr;
  };
  has_started_ = ::pthread_create(&thread_, &attributes, run, this) == 0;
  ::pthread_attr_destroy(&attributes);
}

PinnedThread::~PinnedThread() {
  if (has_started_) ::pthread_join(thread_, nullptr);
}

}  // namespace pysample::os
