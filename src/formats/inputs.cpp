#include "pysample/formats/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "pysample/formats/text.hpp"

namespace pysample::formats {
namespace {

namespace fs = std::filesystem;
using analysis::CallGraph;
using analysis::CallTree;
using analysis::Context;
using profile::RecordingError;
using profile::RecordingReader;

bool is_recording(const ProfileFile& file) { return file.kind == ProfileFile::Kind::Recording; }

bool is_collapsed(const ProfileFile& file) { return file.kind == ProfileFile::Kind::Collapsed; }

// Equal for copies of one recording, and orders recordings by job and rank.
auto identity(const ProfileFile& file) {
  const profile::Placement place = file.header.placement.value_or(profile::Placement{});
  std::error_code unknown;
  return std::tuple(!is_recording(file), place.job, place.rank, file.header.start, file.header.host,
                    is_recording(file) ? fs::path() : fs::canonical(file.path, unknown));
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
    if (is_recording(file)) origin_ = std::min(origin_, file.header.start);
    const auto [entry, is_new] = distinct.try_emplace(identity(file), &file);
    if (is_new) continue;
    // A copy made while the job ran is the shorter one.
    const ProfileFile* copy = &file;
    if (copy->recording_bytes > entry->second->recording_bytes) std::swap(copy, entry->second);
    notices_.insert({Notice::Kind::Duplicate, copy->path, entry->second->path});
  }
  std::map<fs::path, int> name_uses;
  for (const auto& [key, file] : distinct) {
    if (!is_recording(*file) && (view_.filters_samples() || !view_.ranks.empty())) {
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

void Inputs::read_each(const std::function<void(RecordingReader&, const Context&)>& on_recording,
                       const std::function<void(std::size_t)>& on_other) {
  for (std::size_t index = 0; index < files_.size(); ++index) {
    const fs::path& path = files_[index].path;
    try {
      if (!is_recording(files_[index])) {
        on_other(index);
        continue;
      }
      std::ifstream input = open_recording(path);
      RecordingReader reader(input);
      on_recording(reader, {origin_, labels_[index]});
      const std::optional<profile::Ending>& ending = reader.ending();
      if (!reader.damage().empty()) {
        notices_.insert({Notice::Kind::Damaged, path, reader.damage()});
      } else if (!ending || !ending->complete) {
        notices_.insert({ending ? Notice::Kind::Incomplete : Notice::Kind::Unfinished, path});
      }
    } catch (const RecordingError& error) {
      notices_.insert({Notice::Kind::Unreadable, path, error.what()});
    }
  }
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

CallTree Inputs::call_tree() {
  CallTree tree;
  const auto add_other = [&](std::size_t file) {
    profile::StackId root = profile::kEmptyStack;
    if (view_.by_rank)
      root = tree.table().push(root, tree.table().intern(analysis::marker(labels_[file])));
    add_stacks(file, tree, root);
  };
  read_each([&](RecordingReader& reader,
                const Context& context) { analysis::add_recording(reader, context, view_, tree); },
            add_other);
  return tree;
}

CallGraph Inputs::call_graph() {
  CallTree sampled;
  CallGraph result;
  read_each(
      [&](RecordingReader& reader, const Context& context) {
        analysis::add_recording(reader, context, view_, sampled);
      },
      [&](std::size_t file) {
        if (is_collapsed(files_[file])) return add_stacks(file, sampled, profile::kEmptyStack);
        result.add(read_pstats(files_[file].path), view_.native);
      });
  result.add(analysis::summarize(sampled));
  return result;
}

void Inputs::for_each_timeline(profile::StackTable& table,
                               const std::function<void(const analysis::Timeline&)>& visit) {
  read_each(
      [&](RecordingReader& reader, const Context& context) {
        for (const auto& timeline : analysis::read_timelines(reader, context, view_, table)) {
          visit(timeline);
        }
      },
      [&](std::size_t file) {
        CallTree tree;
        add_stacks(file, tree, profile::kEmptyStack);
        const analysis::Timeline timeline{
            fmt::format("{} ({}not in time order)", labels_[file],
                        tree.estimated ? "estimated from caller edges; " : ""),
            {},
            analysis::spans_of(tree, table)};
        if (!timeline.spans.empty()) visit(timeline);
      });
}

}  // namespace pysample::formats
