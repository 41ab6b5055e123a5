#include "outputs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "input_notices.hpp"
#include "messages.hpp"
#include "pysample/export/chrome_trace.hpp"
#include "pysample/export/collapsed.hpp"
#include "pysample/export/flame_graph.hpp"
#include "pysample/export/pprof.hpp"
#include "pysample/export/prof_file.hpp"
#include "pysample/export/pstats.hpp"
#include "pysample/export/speedscope.hpp"
#include "pysample/import/pstats.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;
using analysis::View;
using importing::Inputs;
using importing::ProfileFile;

// A recording is appended to at least once a second.
constexpr std::chrono::milliseconds kLongestPause{1500};

// The recording to append to a pstats output, or null. A recording is appended only if it is the
// only input and the view leaves nothing out.
const ProfileFile* kept_recording(const Inputs& inputs, const View& view) {
  const bool whole =
      inputs.files().size() == 1 && !view.filters_frames() && !view.filters_samples();
  return whole && inputs.files()[0].kind == ProfileFile::Kind::Recording ? inputs.files().data()
                                                                         : nullptr;
}

bool same_file(const fs::path& left, const fs::path& right) {
  std::error_code unknown;
  return fs::equivalent(left, right, unknown);
}

bool is_growing(const fs::path& path) {
  const auto modified = fs::last_write_time(path);
  const auto age = fs::file_time_type::clock::now() - modified;
  if (age < kLongestPause) std::this_thread::sleep_for(kLongestPause);
  return fs::last_write_time(path) != modified;
}

bool is_unfinished(const fs::path& path) {
  std::ifstream input = importing::open_recording(path);
  profile::RecordingReader reader(input);
  const View everything;
  analysis::Scan(reader, {}, everything).run();
  return !reader.ending();
}

std::optional<ProfileFile> profile_at(const fs::path& path) {
  try {
    return importing::identify(path);
  } catch (const profile::RecordingError&) {
    return std::nullopt;
  }
}

void require_allocations(const Inputs& inputs) {
  for (const ProfileFile& file : inputs.files()) {
    if (file.header.samples_allocations) continue;
    throw UserError(fmt::format("{} has no allocations; record the program with --memory",
                                shell_word(file.path.native())));
  }
}

// Reads the inputs as often as the formats need. Writing returns false if there is no sample.
class Writer {
 public:
  Writer(Inputs& inputs, const View& view) : inputs_(inputs), view_(view) {}

  bool write(Format format, const exporting::Sink& sink) {
    if (format == Format::Pstats) return write_pstats(sink);
    if (format == Format::Speedscope)
      return exporting::write_speedscope(inputs_, title_of(inputs_), sink);
    if (format == Format::ChromeTrace) return exporting::write_chrome_trace(inputs_, sink);
    if (format == Format::Pprof) return exporting::write_pprof(inputs_, sink);
    if (!tree_) tree_ = analysis::read_call_tree(inputs_);
    if (tree_->empty()) return false;
    if (format == Format::Collapsed) {
      exporting::write_collapsed(*tree_, sink);
    } else {
      exporting::write_flame_graph(*tree_, {title_of(inputs_), view_.describe(), view_.own}, sink);
    }
    return true;
  }

  [[nodiscard]] bool counts_microseconds() const { return tree_ && !tree_->samples_measure_time(); }
  // Whether the format, once written, gives no seconds for the files that hold no times.
  [[nodiscard]] bool shows_samples(Format format) const {
    return format == Format::Speedscope ||
           (format == Format::Collapsed && !counts_microseconds()) ||
           (format == Format::FlameGraph && tree_ && tree_->lacks_times);
  }

 private:
  bool write_pstats(const exporting::Sink& sink) {
    const analysis::CallGraph graph = analysis::read_call_graph(inputs_);
    if (graph.functions().empty()) return false;
    if (const ProfileFile* kept = kept_recording(inputs_, view_)) {
      exporting::write_prof_file(graph, kept->path, sink);
    } else {
      sink(exporting::encode_pstats(graph));
      sink(importing::kSummaryMark);
    }
    return true;
  }

  Inputs& inputs_;
  const View& view_;
  std::optional<analysis::CallTree> tree_;
};

}  // namespace

std::string title_of(const Inputs& inputs) {
  std::set<std::string> jobs;
  std::size_t ranks = 0;
  for (const ProfileFile& file : inputs.files()) {
    if (!file.header.placement) continue;
    jobs.insert(file.header.placement->job);
    ++ranks;
  }
  if (inputs.files().size() == 1) return inputs.files()[0].path.filename();
  if (ranks < inputs.files().size()) return counted(inputs.files().size(), "profile");
  return fmt::format("{} of {}", counted(ranks, "rank"),
                     jobs.size() == 1 ? "job " + *jobs.begin() : counted(jobs.size(), "job"));
}

bool holds_recording(const fs::path& path) {
  const auto file = profile_at(path);
  return file && file->kind == ProfileFile::Kind::Recording;
}

void refuse_output(const Output& output, std::string_view reason) {
  throw UserError(fmt::format("will not overwrite {}: {}; choose another name with -o",
                              shell_word(output.path.native()), reason));
}

void refuse_to_destroy(const Output& output, const Inputs& inputs, const View& view) {
  const auto refuse = [&](std::string_view reason) { refuse_output(output, reason); };
  if (exporting::is_stream(output.path)) return;
  const auto is_output = [&](const auto& input) { return same_file(input.path, output.path); };
  const std::optional<ProfileFile> earlier = profile_at(output.path);
  if (!earlier) {
    if (std::ranges::any_of(inputs.notices(), is_output)) refuse("it is one of the inputs");
    return;
  }
  const bool is_recording = earlier->kind == ProfileFile::Kind::Recording;
  const ProfileFile* kept =
      output.format == Format::Pstats ? kept_recording(inputs, view) : nullptr;
  // A recording may be replaced only by a whole recording, and not by a shorter copy of itself.
  if (is_recording && (kept == nullptr || (kept->header == earlier->header &&
                                           kept->recording_bytes < earlier->recording_bytes))) {
    refuse("its recording would be lost");
  }
  const bool rewrites_itself = is_recording && same_file(kept->path, output.path);
  if (!rewrites_itself && std::ranges::any_of(inputs.found(), is_output)) {
    refuse("it is one of the inputs");
  }
  if (rewrites_itself && is_unfinished(output.path) && is_growing(output.path)) {
    refuse("it is still being recorded");
  }
}

void write_outputs(const std::vector<fs::path>& paths, const std::vector<Output>& outputs,
                   const View& view, bool quiet) {
  Inputs inputs(paths, view);
  for (const Output& output : outputs) refuse_to_destroy(output, inputs, view);
  if (view.bytes != nullptr) require_allocations(inputs);
  Writer writer(inputs, view);
  for (const Output& output : outputs) {
    exporting::OutputFile file(output.path);
    if (!writer.write(output.format, file.sink())) {
      throw UserError(explain_no_samples(inputs, view, paths));
    }
    file.commit();
  }
  if (quiet) return;
  print_notices(inputs, std::ranges::all_of(outputs, [&](const Output& output) {
                  return writer.shows_samples(output.format);
                }));
  if (writer.counts_microseconds() &&
      std::ranges::count(outputs, Format::Collapsed, &Output::format) > 0) {
    say("an input has no samples of equal length, so the numbers in the collapsed stacks are "
        "microseconds");
  }
}

}  // namespace pysample::cli
