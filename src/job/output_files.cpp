#include "pysample/job/output_files.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>

namespace pysample::job {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDefaultStem = "pysample";
constexpr std::string_view kRecordingSuffix = ".prof";
constexpr std::size_t kMaxPlainJobId = 16;
constexpr mode_t kFileMode = 0666;
// The first attempt whose name includes host and pid; see base_name.
constexpr unsigned kAttemptWithPid = 1;

[[noreturn]] void fail(const fs::path& path, int error) {
  throw fs::filesystem_error("cannot write", path, {error, std::generic_category()});
}

bool is_plain(char c) {
  return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
         c == '_';
}

// FNV-1a: unlike std::hash, it is the same on every host of a job.
std::uint32_t stable_hash(std::string_view text) {
  std::uint32_t hash = 2166136261U;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 16777619U;
  return hash;
}

std::string local_time() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(),
          std::strftime(text.data(), text.size(), "%Y%m%d-%H%M%S", ::localtime_r(&now, &parts))};
}

bool replaces(const OutputPlan& plan, const Owner& owner) {
  return !plan.stem.empty() && !owner.placement;
}

std::vector<fs::path> output_paths(const OutputPlan& plan, const std::string& base) {
  std::vector<fs::path> paths;
  paths.reserve(plan.suffixes.size());
  for (const std::string& suffix : plan.suffixes) paths.push_back(plan.folder / (base + suffix));
  return paths;
}

os::FileDescriptor open_new(const fs::path& path, int flags) {
  return os::FileDescriptor(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | flags, kFileMode));
}

// The recording's file is the lock on its base name: it is created exclusively, and is removed only
// after the other outputs exist. So a killed run leaves no empty files behind.
OutputFiles create_under_free_name(const OutputPlan& plan, const Owner& owner, unsigned attempt) {
  for (;; ++attempt) {
    const std::string base = base_name(plan, owner, attempt);
    OutputFiles files{.placement = owner.placement, .outputs = output_paths(plan, base)};
    files.recording = plan.recording ? files.outputs[*plan.recording]
                                     : plan.folder / (base + std::string(kRecordingSuffix));
    files.descriptor = open_new(files.recording, O_EXCL);
    if (!files.descriptor) {
      if (errno == EEXIST) continue;
      fail(files.recording, errno);
    }
    const auto taken = [&](const fs::path& path) {
      return path != files.recording && ::access(path.c_str(), F_OK) == 0;
    };
    if (std::none_of(files.outputs.begin(), files.outputs.end(), taken)) return files;
    fs::remove(files.recording);
  }
}

OutputFiles create_under_exact_name(const OutputPlan& plan, const Owner& owner) {
  OutputFiles files;
  if (plan.recording) {
    files.recording = plan.folder / (plan.stem + plan.suffixes[*plan.recording]);
    // A new file, because another run may still be writing to the old one.
    ::unlink(fs::weakly_canonical(files.recording).c_str());
    files.descriptor = open_new(files.recording, O_TRUNC);
    if (!files.descriptor) fail(files.recording, errno);
  } else {
    files = create_under_free_name(plan, owner, kAttemptWithPid);
  }
  files.outputs = output_paths(plan, plan.stem);
  return files;
}

void write_placeholder(const OutputFiles& files, const OutputPlan& plan) {
  try {
    files.append(plan.placeholder);
  } catch (const fs::filesystem_error&) {
    ::unlink(files.recording.c_str());
    throw;
  }
}

void check_replaceable(const fs::path& path) {
  const fs::file_status status = fs::status(path);
  if (!fs::exists(status)) return;
  if (fs::is_directory(status)) fail(path, EISDIR);
  // Finishing renames a file over this one, which must not happen to a device or a pipe.
  if (!fs::is_regular_file(status)) fail(path, ESPIPE);
  if (::access(path.c_str(), W_OK) != 0) fail(path, errno);
}

}  // namespace

void OutputFiles::append(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = ::write(descriptor.get(), bytes.data(), bytes.size());
    if (written < 0) fail(recording, errno);
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

std::string short_job_id(std::string_view job) {
  if (job.empty()) return "job";
  constexpr std::string_view kFluxPrefix = "\xc6\x92";  // Flux itself accepts "f" for it.
  std::string id(job);
  if (job.starts_with(kFluxPrefix)) id = fmt::format("f{}", job.substr(kFluxPrefix.size()));
  std::replace(id.begin(), id.end(), '.', '-');
  if (id.size() <= kMaxPlainJobId && std::all_of(id.begin(), id.end(), is_plain)) return id;
  return fmt::format("{:08x}", stable_hash(job));
}

std::string job_prefix(const OutputPlan& plan, const profile::Placement& placement) {
  return fmt::format("{}.{}.rank", plan.stem.empty() ? kDefaultStem : plan.stem,
                     short_job_id(placement.job));
}

std::string base_name(const OutputPlan& plan, const Owner& owner, unsigned attempt) {
  std::string name = plan.stem;
  if (const auto& place = owner.placement) {
    const std::uint32_t last_rank = std::max(place->size.value_or(1), 1U) - 1;
    const std::size_t digits = std::max<std::size_t>(2, std::to_string(last_rank).size());
    name = fmt::format("{}{:0{}}", job_prefix(plan, *place), place->rank, digits);
  } else if (name.empty()) {
    name = fmt::format("{}.{}", kDefaultStem, local_time());
  }
  if (attempt >= kAttemptWithPid) {
    std::string host = owner.host.substr(0, owner.host.find('.'));
    std::erase_if(host, [](char c) { return !is_plain(c); });
    name += fmt::format(".{}-{}", host, owner.pid);
  }
  if (attempt > kAttemptWithPid) name += fmt::format("-{}", attempt);
  return name;
}

void check_writable(const OutputPlan& plan, const Owner& owner) {
  if (plan.create_folder) fs::create_directories(plan.folder);
  if (replaces(plan, owner)) {
    for (const fs::path& path : output_paths(plan, plan.stem)) check_replaceable(path);
  }
  // Only a real write shows a full disk, a quota or a name that is too long.
  const OutputFiles probe = create_under_free_name(plan, owner, kAttemptWithPid);
  write_placeholder(probe, plan);
  fs::remove(probe.recording);
}

OutputFiles create_files(const OutputPlan& plan, const Owner& owner) {
  OutputFiles files = replaces(plan, owner) ? create_under_exact_name(plan, owner)
                                            : create_under_free_name(plan, owner, 0);
  write_placeholder(files, plan);
  return files;
}

std::string host_name() {
  utsname system{};
  ::uname(&system);
  return system.nodename;
}

}  // namespace pysample::job
