#include "input_notices.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "messages.hpp"

namespace pysample::cli {
namespace {

using importing::InputNotice;
using Kind = InputNotice::Kind;

// A killed job leaves the same notice for each of a thousand ranks.
constexpr std::size_t kShownOfAKind = 3;

std::string describe(const InputNotice& notice) {
  std::string file = shell_word(notice.path.native());
  switch (notice.kind) {
    case Kind::Unreadable:
      return fmt::format("cannot read {}: {}", file, notice.detail);
    case Kind::Damaged:
      return fmt::format("{} is incomplete: {}; using everything before the damage", file,
                         notice.detail);
    case Kind::Unfinished:
      return fmt::format(
          "{} is unfinished: its job is still running, or was killed; using the incomplete "
          "recording so far",
          file);
    case Kind::Incomplete:
      return fmt::format("{} is incomplete: a signal or a failure cut the run short", file);
    case Kind::Duplicate:
      return fmt::format("skipping {}: it is the same profile as {}", file,
                         shell_word(notice.detail));
    case Kind::Summary:
      return fmt::format(
          "skipping {}: pysample made it from other profiles; name the file itself to read it",
          file);
    case Kind::NoSamples:
      return fmt::format(
          "cannot use {}: only a recording has ranks, threads, states or times; leave out "
          "--rank, --thread, --task, --cpu, --gil, --from and --to",
          file);
    case Kind::BadLines:
      return fmt::format("{} is damaged: {} ends in no sample count; leaving out such lines", file,
                         notice.detail);
    case Kind::NoTimes:
      return fmt::format("{} holds no times, only counts of samples; --rate HZ gives it seconds",
                         file);
    case Kind::Clock:
      return notice.detail;
    case Kind::TwoCounts:
      return fmt::format("{} has the counts of two runs on each line; using the second", file);
    case Kind::Estimated:
      return fmt::format(
          "{} holds only caller edges, so its call tree is estimated; `pysample record` gives "
          "exact stacks",
          file);
  }
  return file;
}

std::vector<std::string> describe_all(const importing::Inputs& inputs, Kind kind) {
  std::vector<std::string> lines;
  std::size_t count = 0;
  for (const InputNotice& notice : inputs.notices()) {
    if (notice.kind == kind && ++count <= kShownOfAKind) lines.push_back(describe(notice));
  }
  if (count > kShownOfAKind) {
    lines.push_back(fmt::format(
        "likewise {}",
        counted(count - kShownOfAKind, kind == Kind::Clock ? "more host" : "more file")));
  }
  return lines;
}

std::string explain_empty_view(const importing::Inputs& inputs, const analysis::View& view) {
  if (inputs.files().empty()) {
    std::set<std::uint32_t> ranks;
    for (const importing::ProfileFile& file : inputs.found()) {
      if (file.header.placement) ranks.insert(file.header.placement->rank);
    }
    if (ranks.empty())
      return "no samples match --rank: no input comes from an MPI job; leave it out";
    return fmt::format("no samples match --rank: the inputs hold {}, from {} to {}",
                       counted(ranks.size(), "rank"), *ranks.begin(), *ranks.rbegin());
  }
  if (!view.filters_samples()) {
    return "the profile holds no samples; record for longer, or at a higher rate with -r";
  }
  std::vector<std::string_view> options;
  if (view.cpu_only) options.emplace_back("--cpu");
  if (view.gil_only) options.emplace_back("--gil");
  if (!view.threads.empty()) options.emplace_back("--thread");
  if (!view.tasks.empty()) options.emplace_back("--task");
  if (!view.focus.empty()) options.emplace_back("--focus");
  if (view.from) options.emplace_back("--from");
  if (view.to) options.emplace_back("--to");
  return fmt::format("no samples match {}; widen the view{}", fmt::join(options, " and "),
                     view.threads.empty() ? "" : " (-t shows the threads' names)");
}

}  // namespace

void print_notices(const importing::Inputs& inputs, bool shows_samples) {
  for (const Kind kind : {Kind::Unreadable, Kind::NoSamples, Kind::Damaged, Kind::BadLines,
                          Kind::Unfinished, Kind::Incomplete}) {
    for (const std::string& line : describe_all(inputs, kind)) warn(line);
  }
  for (const Kind kind : {Kind::Duplicate, Kind::Summary, Kind::Estimated, Kind::TwoCounts,
                          Kind::NoTimes, Kind::Clock}) {
    for (const std::string& line : describe_all(inputs, kind)) say(line);
  }
  if (!shows_samples && !describe_all(inputs, Kind::NoTimes).empty())
    warn("this output needs times, so each such sample counts as 10 ms, which may be far off");
}

std::string explain_no_samples(const importing::Inputs& inputs, const analysis::View& view,
                               const std::vector<std::filesystem::path>& paths) {
  std::vector<std::string> lines;
  for (const Kind kind : {Kind::Unreadable, Kind::NoSamples, Kind::Damaged, Kind::Summary}) {
    std::ranges::move(describe_all(inputs, kind), std::back_inserter(lines));
  }
  const bool any_usable =
      std::ranges::any_of(inputs.found(), [](const importing::ProfileFile& file) {
        return file.kind == importing::ProfileFile::Kind::Recording;
      });
  if (inputs.found().empty() && lines.empty()) {
    lines.push_back(fmt::format("no profile in {}; name the folder that holds the .prof files",
                                shell_word(paths.front().native())));
  } else if (any_usable || lines.empty()) {
    lines.push_back(explain_empty_view(inputs, view));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace pysample::cli
