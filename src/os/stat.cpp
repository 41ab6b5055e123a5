#include "pysample/os/stat.hpp"

#include <unistd.h>

#include <array>

#include "pysample/os/fields.hpp"

namespace pysample::os {
namespace {

// The fields are numbered as in proc(5).
enum StatField : std::uint8_t {
  kStatParent = 4,
  kStatGroup = 5,
  kStatSession = 6,
  kStatFlags = 9,
  kStatMinorFaults = 10,
  kStatMajorFaults = 12,
  kStatUserTime = 14,
  kStatSystemTime = 15,
  kStatChildrenUserTime = 16,
  kStatChildrenSystemTime = 17,
  kStatThreads = 20,
  kStatStartTime = 22,
  kStatMappedBytes = 23,
  kStatResidentPages = 24,
  kStatCore = 39,
};

constexpr unsigned kExitingFlag = 4;  // The kernel's PF_EXITING.
constexpr unsigned kForkFlag = 0x40;  // The kernel's PF_FORKNOEXEC.

}  // namespace

std::optional<Stat> parse_stat(std::string_view text) {
  static const std::chrono::microseconds clock_tick(1'000'000 / ::sysconf(_SC_CLK_TCK));
  static const auto page_kib = static_cast<std::uint64_t>(::sysconf(_SC_PAGESIZE) / 1024);
  // The name before the fields may itself hold brackets and spaces.
  const std::size_t name_end = text.rfind(") ");
  if (name_end == std::string_view::npos) return std::nullopt;
  Fields fields(text.substr(name_end + 2));
  const std::string_view state = fields.word();
  if (state.empty()) return std::nullopt;
  std::array<std::uint64_t, kStatCore + 1> field{};
  for (std::size_t index = kStatParent; index < field.size(); ++index)
    field[index] = fields.number();
  const auto time = [&](StatField index) {
    return static_cast<std::int64_t>(field[index]) * clock_tick;
  };
  return Stat{.state = state.front(),
              .parent = static_cast<pid_t>(field[kStatParent]),
              .group = static_cast<pid_t>(field[kStatGroup]),
              .session = static_cast<pid_t>(field[kStatSession]),
              .is_exiting = (field[kStatFlags] & kExitingFlag) != 0,
              .is_fork = (field[kStatFlags] & kForkFlag) != 0,
              .minor_faults = field[kStatMinorFaults],
              .major_faults = field[kStatMajorFaults],
              .user_time = time(kStatUserTime),
              .system_time = time(kStatSystemTime),
              .children_time = time(kStatChildrenUserTime) + time(kStatChildrenSystemTime),
              .threads = field[kStatThreads],
              .start_ticks = field[kStatStartTime],
              .mapped_bytes = field[kStatMappedBytes],
              .resident_kib = field[kStatResidentPages] * page_kib,
              .core = static_cast<unsigned>(field[kStatCore])};
}

std::optional<Stat> read_stat(const KernelFile& file) {
  std::array<char, 1024> buffer;  // NOLINT(*-member-init): read fills it.
  return parse_stat(file.read(buffer));
}

}  // namespace pysample::os
