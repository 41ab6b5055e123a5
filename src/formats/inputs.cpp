#include "pysample/formats/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include <future>
#include <thread>
#include "pysample/formats/text.hpp"

namespace pysample::formats {
namespace {

namespace fs = std::filesystem;
using analysis::CallGraph;
using analysis::CallTree;
using analysis::Context;
using profile::RecordingError;
using profile::RecordingReader;

bool is_collapsed(const ProfileFile& file) { return file.kind == ProfileFile::Kind::Collapsed; }

// Equal for copies of one recording, and orders recordings by job and rank.
auto identity(const ProfileFile& file) {
  const profile::Placement place = file.header.placement.value_or(profile::Placement{});
  std::error_code unknown;
  return std::tuple(!file.is_recording(), place.job, place.rank, file.header.start,
                    file.header.host,
                    file.is_recording() ? fs::path() : fs::canonical(file.path, unknown));
}

std::runtime_error cannot_read(const fs::path& path, const std::error_code& error) {
  return std::runtime_error(
      fmt::format("cannot read {}: {}; check the path", printable(path.native()), error.message()));
}

}  // namespace

Inputs::Inputs(const std::vector<fs::path>& paths, analysis::View view) : view_(std::move(view)) {
  for (const fs::path& path : paths) {
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    if (error) throw cannot_read(path, error);
    if (fs::is_directory(status)) {
      add_folder(path);
    } else {
      add_file(path, false);
    }
  }
  select();
}

void Inputs::add_folder(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw cannot_read(folder, error);
  const auto earlier = std::ssize(found_);
  for (const fs::path& path : std::set<fs::path>(entries, {})) {
    if (!path.filename().native().starts_with('.') && fs::is_regular_file(path, error)) {
      add_file(path, true);
    }
  }
  // Beside other profiles, collapsed stacks were most likely made from those.
  if (!std::all_of(found_.begin() + earlier, found_.end(), is_collapsed)) {
    found_.erase(std::remove_if(found_.begin() + earlier, found_.end(), is_collapsed),
                 found_.end());
  }
}

void Inputs::add_file(const fs::path& path, bool in_folder) {
  // A folder may hold scripts, logs and data too; only what is named as a profile must be one.
  const bool expected = !in_folder || path.extension() == ".prof" || path.extension() == ".pstats";
  try {
    const std::optional<ProfileFile> file = identify(path);
    if (!file) {
      throw RecordingError(
          "it is neither a pysample recording nor a cProfile file, nor collapsed stacks in UTF-8; "
          "give the file that `pysample record`, cProfile or py-spy wrote");
    }
    const fs::path suffix = path.extension();
    if (!expected && is_collapsed(*file) && suffix != ".txt" && suffix != ".folded" &&
        suffix != ".collapsed")
      return;
    if (in_folder && file->kind == ProfileFile::Kind::Summary) {
      notices_.insert({Notice::Kind::Summary, path});
    } else {
      found_.push_back(*file);
    }
  } catch (const RecordingError& error) {
    if (expected) notices_.insert({Notice::Kind::Unreadable, path, error.what()});
  }
}

void Inputs::select() {
  std::map<decltype(identity({})), const ProfileFile*> distinct;
  for (const ProfileFile& file : found_) {
    if (file.is_recording()) origin_ = std::min(origin_, file.header.start);
    const auto [entry, is_new] = distinct.try_emplace(identity(file), &file);
    if (is_new) continue;
    // A copy made while the job ran is the shorter one.
    const ProfileFile* copy = &file;
    if (copy->recording_bytes > entry->second->recording_bytes) std::swap(copy, entry->second);
    notices_.insert({Notice::Kind::Duplicate, copy->path, entry->second->path});
  }
  std::map<fs::path, int> name_uses;
  for (const auto& [key, file] : distinct) {
    if (!file->is_recording() && (view_.filters_samples() || !view_.ranks.empty())) {
      notices_.insert({Notice::Kind::NoSamples, file->path});
    } else if (view_.keeps(file->header.placement)) {
      files_.push_back(*file);
      ++name_uses[file->path.filename()];
    }
  }
  std::vector<analysis::NamedHeader> named;
  named.reserve(files_.size());
  for (const ProfileFile& file : files_) {
    const fs::path name = file.path.filename();
    named.push_back({file.header, name_uses[name] > 1 ? file.path : name});
  }
  labels_ = analysis::label_recordings(named);
}

void Inputs::note(Notice notice) {
  const std::scoped_lock lock(mutex_);
  notices_.insert(std::move(notice));
}

void Inputs::read_recording(std::size_t file, const OnRecording& visit) {
  const fs::path& path = files_[file].path;
  try {
    std::ifstream input = open_recording(path);
    RecordingReader reader(input);
    visit(reader, {origin_, labels_[file]});
    const std::optional<profile::Ending>& ending = reader.ending();
    if (!reader.damage().empty()) {
      note({Notice::Kind::Damaged, path, reader.damage()});
    } else if (!ending || !ending->complete) {
      note({ending ? Notice::Kind::Incomplete : Notice::Kind::Unfinished, path});
    }
  } catch (const RecordingError& error) {
    note({Notice::Kind::Unreadable, path, error.what()});
  }
}

void Inputs::read_others(const std::function<void(std::size_t)>& visit) {
  for (std::size_t file = 0; file < files_.size(); ++file) {
    try {
      if (!files_[file].is_recording()) visit(file);
    } catch (const RecordingError& error) {
      note({Notice::Kind::Unreadable, files_[file].path, error.what()});
    }
  }
}

std::size_t Inputs::worker_count() const {
  // Each has a tree of its own, which bounds how many are worth their memory.
  constexpr std::size_t kMaxWorkers = 64;
  return std::clamp<std::size_t>(
      std::min<std::size_t>(std::thread::hardware_concurrency(), files_.size() / 4), 1,
      kMaxWorkers);
}

void Inputs::read_recordings(
    const std::function<void(RecordingReader&, const Context&, std::size_t, std::size_t)>& visit,
    const std::function<bool(std::size_t)>& is_wanted) {
  // Fixed shares, so that sums are the same from run to run.
  const auto work = [&, workers = worker_count()](std::size_t worker) {
    for (std::size_t file = worker; file < files_.size(); file += workers) {
      if (!files_[file].is_recording() || (is_wanted && !is_wanted(file))) continue;
      read_recording(file, [&](RecordingReader& reader, const Context& context) {
        visit(reader, context, file, worker);
      });
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < worker_count(); ++worker)
    others.push_back(std::async(work, worker));
  work(0);
  for (auto& other : others) other.get();
}

void Inputs::add_stacks(std::size_t file, CallTree& tree, profile::StackId root) {
  const fs::path& path = files_[file].path;
  CallTree stacks;
  if (is_collapsed(files_[file])) {
    CollapsedStacks read = read_collapsed(path);
    if (read.first_bad_line != 0) {
      notices_.insert({Notice::Kind::BadLines, path, fmt::format("line {}", read.first_bad_line)});
    }
    stacks = std::move(read.tree);
  } else {
    stacks = analysis::estimate_tree(read_pstats(path));
  }
  if (stacks.empty()) return;
  notices_.insert({stacks.estimated ? Notice::Kind::Estimated : Notice::Kind::NoTimes, path});
  tree.add(
      stacks, [&](const profile::Frame& frame) { return view_.show(frame); }, root);
}

CallTree Inputs::sampled_tree() {
  std::vector<CallTree> trees(worker_count());
  read_recordings(
      [&](RecordingReader& reader, const Context& context, std::size_t, std::size_t worker) {
        analysis::add_recording(reader, context, view_, trees[worker]);
      });
  return analysis::merged(std::move(trees));
}

profile::StackId Inputs::root_for(std::size_t file, CallTree& tree) const {
  if (!view_.by_rank) return profile::kEmptyStack;
  return tree.table().push(profile::kEmptyStack,
                           tree.table().intern(analysis::marker(labels_[file])));
}

CallTree Inputs::call_tree() {
  CallTree tree = sampled_tree();
  read_others([&](std::size_t file) { add_stacks(file, tree, root_for(file, tree)); });
  return tree;
}

void Inputs::add_other_to_graph(std::size_t file, CallTree& sampled, CallGraph& graph) {
  if (is_collapsed(files_[file])) return add_stacks(file, sampled, profile::kEmptyStack);
  graph.add(read_pstats(files_[file].path), view_.native);
}

CallGraph Inputs::call_graph() {
  CallTree sampled = sampled_tree();
  CallGraph result;
  read_others([&](std::size_t file) { add_other_to_graph(file, sampled, result); });
  result.add(analysis::summarize(sampled));
  return result;
}

void Inputs::for_each(const OnRecording& on_recording,
                      const std::function<void(const CallTree&, const std::string&)>& on_other) {
  for (std::size_t file = 0; file < files_.size(); ++file) {
    if (on_recording && files_[file].is_recording()) read_recording(file, on_recording);
  }
  read_others([&](std::size_t file) {
    CallTree tree;
    add_stacks(file, tree, profile::kEmptyStack);
    if (!tree.empty()) on_other(tree, labels_[file]);
  });
}

void Inputs::for_each_timeline(profile::StackTable& table,
                               const std::function<void(const analysis::Timeline&)>& visit) {
  for_each(
      [&](RecordingReader& reader, const Context& context) {
        for (const auto& timeline : analysis::read_timelines(reader, context, view_, table))
          visit(timeline);
      },
      [&](const CallTree& tree, const std::string& label) {
        const analysis::Timeline timeline{
            fmt::format("{} ({}not in time order)", label,
                        tree.estimated ? "estimated from caller edges; " : ""),
            {},
            analysis::spans_of(tree, table)};
        if (!timeline.spans.empty()) visit(timeline);
      });
}

}  // namespace pysample::formats
