#include "pysample/import/inputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "pysample/analysis/clocks.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::importing {
namespace {

namespace fs = std::filesystem;
using analysis::CallGraph;
using analysis::CallTree;
using profile::RecordingError;
using profile::RecordingReader;

bool is_collapsed(const ProfileFile& file) { return file.kind == ProfileFile::Kind::Collapsed; }

// Which of a folder's files are read: those of the lowest number. The others were most likely made
// from them, and would count the same time twice.
int precedence(const ProfileFile& file) {
  if (!file.has_only_stacks()) return 0;
  return is_collapsed(file) ? 1 : 2;
}

analysis::ProfileInfo::Content content_of(const ProfileFile& file) {
  using Content = analysis::ProfileInfo::Content;
  if (file.is_recording()) return Content::Recording;
  return file.has_only_stacks() ? Content::Stacks : Content::Graph;
}

// Equal for copies of one recording, and orders recordings by job and rank.
auto identity(const ProfileFile& file) {
  const profile::Placement place = file.header.placement.value_or(profile::Placement{});
  std::error_code unknown;
  return std::tuple(!file.is_recording(), place.job, place.rank, file.header.start,
                    file.header.host,
                    file.is_recording() ? fs::path() : fs::canonical(file.path, unknown));
}

std::runtime_error cannot_read(const fs::path& path, const std::error_code& error) {
  return std::runtime_error(fmt::format("cannot read {}: {}; check the path",
                                        profile::printable(path.native()), error.message()));
}

}  // namespace

Inputs::Inputs(const std::vector<fs::path>& paths, analysis::View view, bool whole_jobs)
    : view_(std::move(view)) {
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
  correct_clocks();
  select(whole_jobs);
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
  const auto added = found_.begin() + earlier;
  if (added == found_.end()) return;
  const int best = precedence(*std::ranges::min_element(added, found_.end(), {}, precedence));
  found_.erase(std::remove_if(added, found_.end(),
                              [&](const ProfileFile& file) { return precedence(file) > best; }),
               found_.end());
}

void Inputs::add_file(const fs::path& path, bool in_folder) {
  // A folder may hold scripts, logs and data too, so an unreadable file there gives a notice only
  // if its name says that it is a profile.
  const bool expected = !in_folder || path.extension() == ".prof" || path.extension() == ".pstats";
  try {
    const std::optional<ProfileFile> file = identify(path);
    if (!file) {
      throw RecordingError(
          "it is neither a pysample recording nor a cProfile file, nor speedscope JSON or "
          "collapsed "
          "stacks in UTF-8; give the file that `pysample record`, cProfile or py-spy wrote");
    }
    const fs::path suffix = path.extension();
    if (!expected && is_collapsed(*file) && suffix != ".txt" && suffix != ".folded" &&
        suffix != ".collapsed" && suffix != ".austin")
      return;
    if (in_folder && file->kind == ProfileFile::Kind::Summary) {
      notices_.insert({InputNotice::Kind::Summary, path});
    } else {
      found_.push_back(*file);
    }
  } catch (const RecordingError& error) {
    if (expected) notices_.insert({InputNotice::Kind::Unreadable, path, error.what()});
  }
}

// This comes before the view leaves out any rank, so that all views have the same times.
void Inputs::correct_clocks() {
  std::map<std::string, std::vector<ProfileFile*>> by_job;
  for (ProfileFile& file : found_) {
    if (file.is_recording() && file.header.placement)
      by_job[file.header.placement->job].push_back(&file);
  }
  for (const auto& [job, files] : by_job) {
    std::vector<profile::Header> headers;
    for (const ProfileFile* file : files) headers.push_back(file->header);
    const auto leads = analysis::estimate_clock_leads(headers, [&files = files](std::size_t index) {
      try {
        std::ifstream input = open_recording(files[index]->path);
        RecordingReader reader(input);
        return analysis::departures_of(reader);
      } catch (const RecordingError&) {
        return analysis::Departures();  // The user hears of it when the file is read again.
      }
    });
    for (ProfileFile* file : files) {
      profile::Header& header = file->header;
      if (const auto lead = leads.find(header.host); lead != leads.end())
        header.correct_clock(lead->second);
      if (header.clock_lead != profile::Micros())
        notices_.insert({InputNotice::Kind::Clock, {}, analysis::clock_sentence(header)});
    }
  }
}

void Inputs::select(bool whole_jobs) {
  std::map<decltype(identity({})), const ProfileFile*> distinct;
  for (const ProfileFile& file : found_) {
    if (file.is_recording()) origin_ = std::min(origin_, file.header.start);
    const auto [entry, is_new] = distinct.try_emplace(identity(file), &file);
    if (is_new) continue;
    // Of two copies of a recording the longer is kept, since the shorter was made while the job
    // ran.
    const ProfileFile* copy = &file;
    if (copy->recording_bytes > entry->second->recording_bytes) std::swap(copy, entry->second);
    notices_.insert({InputNotice::Kind::Duplicate, copy->path, entry->second->path});
  }
  std::set<std::string> whole;
  for (const ProfileFile& file : found_) {
    const auto& place = file.header.placement;
    if (whole_jobs && place && view_.keeps(place)) whole.insert(place->job);
  }
  std::map<fs::path, int> name_uses;
  for (const auto& [key, file] : distinct) {
    if (!file->is_recording() && view_.needs_recording()) {
      notices_.insert({InputNotice::Kind::NoSamples, file->path});
    } else if (const auto& place = file->header.placement;
               view_.keeps(place) || (place && whole.contains(place->job))) {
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
  const std::vector<std::string> labels = analysis::label_recordings(named);
  for (const ProfileFile& file : files_)
    list_.push_back({content_of(file), file.path, labels[list_.size()], file.header});
}

void Inputs::note(InputNotice notice) {
  const std::scoped_lock lock(mutex_);
  notices_.insert(std::move(notice));
}

void Inputs::try_reading(std::size_t index, const std::function<void(const fs::path&)>& read) {
  try {
    read(files_[index].path);
  } catch (const RecordingError& error) {
    note({InputNotice::Kind::Unreadable, files_[index].path, error.what()});
  }
}

void Inputs::read_recording(std::size_t index, const std::function<void(RecordingReader&)>& read) {
  try_reading(index, [&](const fs::path& path) {
    std::ifstream input = open_recording(path);
    RecordingReader reader(input);
    reader.take_clock_of(files_[index].header);
    read(reader);
    if (!reader.is_at_end()) return;
    const std::optional<profile::Ending>& ending = reader.ending();
    if (!reader.damage().empty()) {
      note({InputNotice::Kind::Damaged, path, reader.damage()});
    } else if (!ending || !ending->complete) {
      note({ending ? InputNotice::Kind::Incomplete : InputNotice::Kind::Unfinished, path});
    }
  });
}

CallTree Inputs::read_stacks(std::size_t index) {
  CallTree stacks;
  try_reading(index, [&](const fs::path& path) {
    if (files_[index].has_only_stacks()) {
      StackFile read = read_stack_file(files_[index], {view_.rate, view_.by_thread});
      if (read.first_bad_line != 0)
        note({InputNotice::Kind::BadLines, path, fmt::format("line {}", read.first_bad_line)});
      if (read.has_two_counts) note({InputNotice::Kind::TwoCounts, path});
      stacks = std::move(read.tree);
    } else {
      stacks = analysis::estimate_tree(read_pstats(path));
    }
    if (stacks.empty()) return;
    if (stacks.estimated) note({InputNotice::Kind::Estimated, path});
    if (stacks.lacks_times) note({InputNotice::Kind::NoTimes, path});
  });
  return stacks;
}

CallGraph Inputs::read_graph(std::size_t index) {
  CallGraph graph;
  try_reading(index, [&](const fs::path& path) { graph = read_pstats(path); });
  return graph;
}

}  // namespace pysample::importing
