// The least that a sample with a stop can cost: it wakes, stops a thread, copies a few kilobytes of
// its memory, and decodes nothing. Prints the samples that it took in a second.
// usage: floor PID RATE SECONDS
#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <array>
#include <string>
#include <thread>

#include "pysample/os/wakeups.hpp"

namespace {

void take_sample(pid_t pid) {
  ::ptrace(PTRACE_SEIZE, pid, nullptr, nullptr);
  ::ptrace(PTRACE_INTERRUPT, pid, nullptr, nullptr);
  ::waitpid(pid, nullptr, __WALL);
  user_regs_struct registers{};
  iovec place{&registers, sizeof registers};
  ::ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &place);
#if defined(__x86_64__)
  const std::uintptr_t stack = registers.rsp;
#else
  const std::uintptr_t stack = registers.sp;
#endif
  // The stack, and three pieces of Debian's python3 that stand for the interpreter's structures.
  const auto piece = [](std::uintptr_t start, std::size_t size) {
    return iovec{reinterpret_cast<void*>(start), size};
  };
  const std::array remote{piece(stack, 4096), piece(0x400000, 256), piece(0x500000, 256),
                          piece(0x600000, 2048)};
  static std::array<char, 8192> copy;
  const iovec local{copy.data(), copy.size()};
  ::process_vm_readv(pid, &local, 1, remote.data(), remote.size(), 0);
  ::ptrace(PTRACE_DETACH, pid, nullptr, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  using namespace std::chrono_literals;
  if (argc != 4) return 2;
  const pid_t pid = std::stoi(argv[1]);
  const std::chrono::nanoseconds period = std::chrono::nanoseconds(1s) / std::stoi(argv[2]);
  const std::chrono::seconds duration(std::stoi(argv[3]));
  pysample::os::prefer_prompt_wakeups(400us);
  auto next = std::chrono::steady_clock::now();
  double samples = 0;
  for (const auto end = next + duration; (next += period) < end; ++samples) {
    std::this_thread::sleep_until(next);
    take_sample(pid);
  }
  fmt::print("{}\n", samples / static_cast<double>(duration.count()));
}
