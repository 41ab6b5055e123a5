#pragma once

#include <filesystem>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include <mutex>
#include "pysample/analysis/report.hpp"
#include "pysample/analysis/selection.hpp"
#include "pysample/formats/profile_file.hpp"

namespace pysample::formats {

// Something about an input that the user should know, though reading went on.
struct Notice {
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
    NoTimes
  };

  Kind kind = Kind::Unreadable;
  std::filesystem::path path;
  std::string detail;  // A clause; for Duplicate the file that is read.

  auto operator<=>(const Notice&) const = default;
};

// The profiles that some files and folders hold, seen through one view. Only one per core is
// open at a time, and none is held in memory. A file that cannot be read gives a notice and is left
// out.
class Inputs {
 public:
  // Throws a std::runtime_error for a path that does not exist.
  Inputs(const std::vector<std::filesystem::path>& paths, analysis::View view);

  // Those that the view keeps, by job and rank.
  [[nodiscard]] const std::vector<ProfileFile>& files() const { return files_; }
  // Also those that it leaves out.
  [[nodiscard]] const std::vector<ProfileFile>& found() const { return found_; }
  [[nodiscard]] const std::set<Notice>& notices() const { return notices_; }

  analysis::CallTree call_tree();
  // The numbers of pstats files are added as they are.
  analysis::CallGraph call_graph();
  // A file that is no recording has no order in time, and gives one timeline of its stacks.
  void for_each_timeline(profile::StackTable& table,
                         const std::function<void(const analysis::Timeline&)>& visit);

  // Recordings without a sample in the view are left out of its jobs.
  analysis::Report report();

  using OnRecording = std::function<void(profile::RecordingReader&, const analysis::Context&)>;
  // One file after the other. A file that is no recording gives its stacks and its label.
  void for_each(const OnRecording& on_recording,
                const std::function<void(const analysis::CallTree&, const std::string&)>& on_other);
  [[nodiscard]] const analysis::View& view() const { return view_; }
  [[nodiscard]] std::size_t worker_count() const;
  // Calls `visit` for each recording, on up to worker_count() threads.
  void read_recordings(const std::function<void(profile::RecordingReader&, const analysis::Context&,
                                                std::size_t file, std::size_t worker)>& visit,
                       const std::function<bool(std::size_t file)>& is_wanted = {});

 private:
  void add_file(const std::filesystem::path& path, bool in_folder);
  void add_folder(const std::filesystem::path& folder);
  void select();
  void note(Notice notice);
  // Each of these turns a RecordingError into a notice.
  void read_recording(std::size_t file, const OnRecording& visit);
  void read_others(const std::function<void(std::size_t file)>& visit);
  void add_other_to_graph(std::size_t file, analysis::CallTree& sampled,
                          analysis::CallGraph& graph);
  analysis::CallTree sampled_tree();
  [[nodiscard]] profile::StackId root_for(std::size_t file, analysis::CallTree& tree) const;
  void add_stacks(std::size_t file, analysis::CallTree& tree, profile::StackId root);

  analysis::View view_;
  std::vector<ProfileFile> found_;
  std::vector<ProfileFile> files_;
  std::vector<std::string> labels_;  // Of files_.
  profile::Micros origin_ = profile::Micros::max();
  std::mutex mutex_;
  std::set<Notice> notices_;
};

}  // namespace pysample::formats
