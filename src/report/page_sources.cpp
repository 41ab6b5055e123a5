#include "page_sources.hpp"

#include <sys/stat.h>

#include <fstream>

namespace pysample::reporting {
namespace {

using namespace analysis;
using profile::StackId;

// All source files together may take a tenth of the 20 MB that a page may have.
constexpr std::size_t kMaxSourceBytes = 2'000'000;
// A library's file is included only if this share of all time passes through one of its lines.
constexpr double kLeastLibraryShare = 0.005;

const char* mismatch_warning(const std::string& path, const struct stat& status,
                             const Profiles& profiles) {
  const auto is_after_run = [&](const timespec& time) {
    return std::ranges::any_of(profiles.list(), [&](const ProfileInfo& file) {
      struct stat own {};
      if (!file.is_recording())
        return ::stat(file.path.c_str(), &own) == 0 && time.tv_sec > own.st_mtime;
      return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec) >
             file.header.start;
    });
  };
  if (is_after_run(status.st_mtim))
    return "This file has changed since the run, so its lines may not match.";
  if (is_after_run(status.st_ctim))
    return "This file was moved or copied here after the run, so its lines may not match.";
  return path.starts_with('/') ? ""
                               : "The profile names no folder for this file. This is the one "
                                 "from where the page was made.";
}

Json source_json(const std::string& path, std::size_t& room, const Profiles& profiles) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return {{"note", "This file was missing when the page was made."}};
  if (static_cast<std::size_t>(status.st_size) > room)
    return {{"note", "This file was left out, to keep the page small."}};
  std::string text(status.st_size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), status.st_size))
    return {{"note", "This file could not be read when the page was made."}};
  room -= text.size();
  return {{"text", profile::valid_utf8(text)}, {"note", mismatch_warning(path, status, profiles)}};
}

}  // namespace

Json sources_json(const CallTree& tree, const Profiles& profiles) {
  struct Importance {
    bool is_users = false;
    double own = 0, total = 0;
    auto operator<=>(const Importance&) const = default;
  };
  std::map<std::string, Importance> files;
  const std::vector<Weight> totals = tree.totals();
  Classifier classifier(tree.stacks(), profiles.view().own);
  for (StackId node = 1; node < tree.size(); ++node) {
    const profile::Frame& frame = tree.frame(node);
    if ((frame.kind == profile::FrameKind::Python && !frame.file.starts_with('<')) ||
        is_user_code(frame, profiles.view().own)) {
      Importance& file = files[frame.file];
      file.is_users = is_user_code(frame, profiles.view().own);
      file.total = std::max(file.total, totals[node].seconds);
    }
    const SiteId site = classifier.traits(node).site;
    if (const auto file = files.find(classifier.sites()[site].file); file != files.end())
      file->second.own += tree.self(node).seconds;
  }
  std::vector<std::pair<std::string, Importance>> order(files.begin(), files.end());
  std::ranges::stable_sort(order, std::greater(), [](const auto& file) { return file.second; });
  Json sources = Json::object();
  std::size_t room = kMaxSourceBytes;
  for (const auto& [file, importance] : order) {
    if (importance.is_users ||
        importance.total > kLeastLibraryShare * totals[profile::kEmptyStack].seconds)
      sources[profile::valid_utf8(file)] = source_json(file, room, profiles);
  }
  return sources;
}

}  // namespace pysample::reporting
