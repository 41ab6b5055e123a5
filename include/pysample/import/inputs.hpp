#pragma once

#include <filesystem>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "pysample/analysis/profiles.hpp"
#include "pysample/import/profile_file.hpp"

namespace pysample::importing {

// Something about an input that the user should know, though reading went on.
struct InputNotice {
  enum class Kind : std::uint8_t {
    Unreadable,
    Damaged,
    Unfinished,
    Incomplete,
    Duplicate,
    Summary,
    NoSamples,
    Estimated,
    BadLines,
    TwoCounts,
    NoTimes,
    Clock
  };

  Kind kind = Kind::Unreadable;
  std::filesystem::path path;
  std::string detail;  // A clause for the message; for Duplicate, the file that is read instead.

  auto operator<=>(const InputNotice&) const = default;
};

// The profiles that some files and folders hold, seen through one view. A file is read anew each
// time that it is needed. A file that cannot be read gives a notice and is left out.
class Inputs final : public analysis::Profiles {
 public:
  // Throws a std::runtime_error for a path that does not exist. With `whole_jobs`, a job of which
  // the view keeps some rank is listed with all its ranks.
  Inputs(const std::vector<std::filesystem::path>& paths, analysis::View view,
         bool whole_jobs = false);

  // The files that the view keeps, by job and rank.
  [[nodiscard]] const std::vector<ProfileFile>& files() const { return files_; }
  // All files that were found, including those that the view leaves out.
  [[nodiscard]] const std::vector<ProfileFile>& found() const { return found_; }
  [[nodiscard]] const std::set<InputNotice>& notices() const { return notices_; }

  [[nodiscard]] const std::vector<analysis::ProfileInfo>& list() const override { return list_; }
  [[nodiscard]] const analysis::View& view() const override { return view_; }
  void add_own_package(const std::string& package) override { view_.own.push_back(package); }
  [[nodiscard]] profile::Micros origin() const override { return origin_; }
  void read_recording(std::size_t index,
                      const std::function<void(profile::RecordingReader&)>& read) override;
  analysis::CallTree read_stacks(std::size_t index) override;
  analysis::CallGraph read_graph(std::size_t index) override;

 private:
  void add_file(const std::filesystem::path& path, bool in_folder);
  void add_folder(const std::filesystem::path& folder);
  void correct_clocks();
  void select(bool whole_jobs);
  void note(InputNotice notice);
  // Turns a RecordingError into a notice.
  void try_reading(std::size_t index,
                   const std::function<void(const std::filesystem::path&)>& read);

  analysis::View view_;
  std::vector<ProfileFile> found_;
  std::vector<ProfileFile> files_;
  std::vector<analysis::ProfileInfo> list_;  // In the order of `files_`.
  profile::Micros origin_ = profile::Micros::max();
  std::mutex mutex_;
  std::set<InputNotice> notices_;
};

}  // namespace pysample::importing
