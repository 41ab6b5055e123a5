#include "pysample/analysis/own_code.hpp"

#include "frame_roles.hpp"
#include "pysample/profile/cython.hpp"

namespace pysample::analysis {
namespace {

using profile::installed_path, profile::is_common_library, profile::path_in_site_packages;

// Ten minutes at the default rate show what a program is.
constexpr int kMaxTicksToFindApplication = 60'000;
// A script only launches a package if one of its lines spends this share of the time in it.
constexpr double kLeastShareOfApplication = 0.8;

bool is_in_package(std::string_view path, std::string package) {
  std::ranges::replace(package, '.', '/');
  std::ranges::replace(package, '-', '_');
  return path.starts_with(package + '/') || path == package + ".py";
}

bool is_one_of(std::string_view name, Words words) { return std::ranges::count(words, name) > 0; }

// These stand between a command and the application's own `main`.
bool only_launches(std::string_view package) {
  return is_one_of(package, {"click", "typer", "fire", "hydra", "absl", "cleo", "argh", "mpi4py",
                             "pkg_resources", "cyclopts"});
}

// How a stack has come from the user's script into an installed package.
struct Entry {
  profile::FrameId line = 0;  // The script's line, plus 1. 0 without a script.
  std::string package;
  bool is_in_function = false;  // The script has a function of its own in the stack.
  bool is_importing = false;

  bool operator==(const Entry&) const = default;
};

Entry extend_entry(Entry entry, profile::FrameId id, const profile::Frame& frame) {
  if (frame.kind != profile::FrameKind::Python) return entry;
  if (is_user_code(frame)) {
    return {id + 1, "",
            entry.is_in_function || !entry.package.empty() ||
                (frame.name != "<module>" && frame.name != "main")};
  }
  entry.is_importing = entry.is_importing || (roles_of(frame, {}) & kImport) != 0;
  if (entry.package.empty() && !path_in_site_packages(frame.file).empty() &&
      !only_launches(package_of(frame.file)))
    entry.package = package_of(frame.file);
  return entry;
}

}  // namespace

bool is_user_code(const profile::Frame& frame, const OwnPackages& own) {
  // A Cython source that was not found keeps a relative name, which does not tell whose it is.
  const bool is_cython = frame.kind == profile::FrameKind::Native && frame.file.starts_with('/') &&
                         profile::is_cython_source(frame.file);
  if ((frame.kind != profile::FrameKind::Python && !is_cython) ||
      profile::is_made_by_library(frame.name, frame.file))
    return false;
  const std::string_view path = installed_path(frame.file);
  return path.empty() || std::ranges::any_of(own, [&](const auto& package) {
           return is_in_package(path, package);
         });
}

std::vector<profile::StackId> familiar_parts(const profile::Stacks& stacks) {
  std::vector<profile::StackId> parts(stacks.nodes.size());
  for (profile::StackId stack = 1; stack < parts.size(); ++stack) {
    const auto [parent, frame] = stacks.nodes[stack];
    parts[stack] = is_familiar(stacks.frames[frame]) ? stack : parts[parent];
  }
  for (profile::StackId stack = 1; stack < parts.size(); ++stack) {
    if (parts[stack] == profile::kEmptyStack) parts[stack] = stack;
  }
  return parts;
}

std::string find_application(profile::RecordingReader& reader) {
  std::vector<std::uint32_t> ticks_by_stack, worker_ticks;
  for (int count = 0; count < kMaxTicksToFindApplication; ++count) {
    const auto tick = reader.next();
    if (!tick) break;
    ticks_by_stack.resize(reader.stacks().nodes.size());
    worker_ticks.resize(ticks_by_stack.size());
    for (const profile::Sample& sample : tick->samples) {
      // The user's functions may run in the package's workers, so those count while they work.
      const profile::Thread& thread = reader.threads()[sample.thread];
      if (thread.tid == reader.processes().front().pid)
        ++ticks_by_stack[sample.stack];
      else if (sample.state == profile::ThreadState::Running)
        ++worker_ticks[sample.stack];
    }
  }
  std::vector<Entry> entries(1);
  std::vector<std::size_t> entry_of(ticks_by_stack.size());  // Most stacks share their parent's.
  std::map<std::pair<profile::FrameId, std::string>, double> ticks_by_entry;
  double all = 0;
  for (profile::StackId stack = 1; stack < ticks_by_stack.size(); ++stack) {
    const auto [parent, frame] = reader.stacks().nodes[stack];
    entry_of[stack] = entry_of[parent];
    if (const Entry& above = entries[entry_of[parent]]; !above.is_in_function) {
      if (Entry next = extend_entry(above, frame, reader.stacks().frames[frame]); next != above) {
        entry_of[stack] = entries.size();
        entries.push_back(std::move(next));
      }
    }
    const Entry& entry = entries[entry_of[stack]];
    if (entry.is_importing || (entry.line == 0 && entry.package.empty())) continue;
    all += ticks_by_stack[stack] + (entry.is_in_function ? worker_ticks[stack] : 0);
    if (!entry.is_in_function) ticks_by_entry[{entry.line, entry.package}] += ticks_by_stack[stack];
  }
  for (const auto& [key, ticks] : ticks_by_entry) {
    // A script that spends all its time in one call of a common library is still the program.
    if (ticks > kLeastShareOfApplication * all && !is_common_library(key.second)) return key.second;
  }
  return {};
}

}  // namespace pysample::analysis
