#include "core_messages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "messages.hpp"

namespace pysample::cli {
namespace {

using FileState = os::CoreAddressSpace::FileState;

// On another host, hundreds of libraries can be missing.
constexpr std::size_t kMaxNamedBinaries = 5;

std::vector<std::string> binaries_in_state(const capture::CoreTarget& core, FileState state) {
  std::vector<std::string> paths;
  for (const auto& binary : core.space->binaries()) {
    if (binary.state == state) paths.push_back(shell_word(binary.path));
  }
  return paths;
}

std::string unusable_binaries(std::vector<std::string> paths, std::string_view why) {
  const std::size_t more = paths.size() - std::min(paths.size(), kMaxNamedBinaries);
  paths.resize(paths.size() - more);
  return fmt::format(
      "{}: {}{}. Native frames there have no names and can end a stack; read the core where the "
      "program ran, or put back the files that it had loaded",
      why, fmt::join(paths, ", "), more > 0 ? fmt::format(" and {} more", more) : "");
}

std::string why_no_python(const cpython::NoRuntime& failure, bool lacks_memory) {
  using Why = cpython::NoRuntime::Reason;
  if (lacks_memory) return "no Python interpreter was found in what can be read";
  if (failure.reason == Why::Unsupported)
    return fmt::format("the program ran {}, and pysample reads CPython 3.6 to 3.15", failure.found);
  if (failure.reason == Why::Starting)
    return fmt::format("{} had not yet started, or had already shut down", failure.found);
  if (failure.reason == Why::Stripped)
    return "the program embeds a Python before 3.13 and has no symbols";
  return "the program is not Python";
}

}  // namespace

std::vector<std::string> core_warnings(const capture::CoreTarget& core) {
  std::vector<std::string> warnings;
  const os::CoreFile& file = core.space->core();
  if (file.is_cut()) {
    warnings.push_back(fmt::format(
        "the core is cut short, at {} of {} bytes, so stacks, variables and the rank may be "
        "missing. For a whole one, set `ulimit -c unlimited` and check the free space and quota",
        file.size(), file.full_size()));
  } else if (file.notes().files.empty()) {
    warnings.emplace_back(
        "the core does not list the program's libraries; if it had very many files mapped, raise "
        "kernel.core_file_note_size_limit");
  }
  if (auto paths = binaries_in_state(core, FileState::Changed); !paths.empty())
    warnings.push_back(unusable_binaries(std::move(paths), "changed since the program ran"));
  if (auto paths = binaries_in_state(core, FileState::Missing); !paths.empty())
    warnings.push_back(unusable_binaries(std::move(paths), "missing or unreadable on this host"));
  const bool lacks_memory = !warnings.empty();
  if (const auto paths = binaries_in_state(core, FileState::Unchecked); !paths.empty()) {
    warnings.push_back(fmt::format(
        "the core lacks the headers of {}; they are taken to be unchanged, since their files are "
        "older than the core",
        counted(paths.size(), "binary file")));
  }
  if (core.no_python)
    warnings.push_back(why_no_python(*core.no_python, lacks_memory) +
                       ", so only native frames are shown");
  return warnings;
}

}  // namespace pysample::cli
