#include "narrator.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <thread>

#include "messages.hpp"
#include "pysample/job/placement.hpp"
#include "pysample/job/speaker.hpp"
#include "record_outputs.hpp"
#include "refusals.hpp"

namespace pysample::cli {
namespace {

// The ranks of a host start within this time of each other.
constexpr std::chrono::seconds kStartSpread{1};

std::string tally(const job::Progress& progress) {
  const auto& counts = progress.counts;
  std::string text =
      fmt::format("{} in {:.1f} s", counted(counts.ticks, "sample"), progress.elapsed.count());
  if (counts.missed_ticks * 100 > counts.ticks) {
    text += fmt::format(", {} missed", counts.missed_ticks);
  }
  return text;
}

std::string next_step(Format format, const std::string& files) {
  switch (format) {
    case Format::Pstats:
      return "pysample flame " + files;
    case Format::FlameGraph:
      return fmt::format("open {} in a browser", files);
    case Format::Speedscope:
      return fmt::format("open {} at https://www.speedscope.app", files);
    case Format::Collapsed:
      break;
  }
  return "less " + files;
}

}  // namespace

Narrator::Narrator(const RecordOptions& options)
    : options_(options),
      placement_(job::placement_of(::getpid())),
      status_(!options.command.empty()) {}

bool Narrator::shows_progress() const {
  return !options_.quiet && !placement_ && StatusLine::is_possible();
}

void Narrator::tell(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  status_.clear();
  if (!options_.quiet && (!placement_ || placement_->rank == 0)) say(message);
}

void Narrator::raise(const char* topic, const std::string& message) {
  const std::scoped_lock lock(mutex_);
  status_.clear();
  if (!topics_raised_.insert(topic).second) return;
  if (!placement_ || job::is_first_to_raise(*placement_, topic)) say(message);
}

void Narrator::give_up(const std::string& message) {
  raise("start", message);
  // The first rank to exit has the others killed, perhaps before one has spoken.
  if (placement_) std::this_thread::sleep_for(kStartSpread);
}

void Narrator::started(const job::OutputFiles& /*files*/) {
  if (options_.pid != 0 && !options_.request.duration) {
    tell(fmt::format("sampling process {} until it ends; press Ctrl-C to stop", options_.pid));
  }
}

void Narrator::progress(const job::Progress& progress) {
  const std::scoped_lock lock(mutex_);
  status_.show("pysample: " + tally(progress));
}

void Narrator::suspending() {
  const std::scoped_lock lock(mutex_);
  status_.clear();
}

void Narrator::refused(const job::RefusedProcess& process) {
  raise("refusal", explain(process, options_.command));
}

void Narrator::notice(const sampler::Notice& notice) {
  if (notice.kind == sampler::Notice::Kind::CannotStop) {
    raise("held", fmt::format("a debugger or another profiler holds process {}, so running "
                              "threads are read without a stop and show only Python frames",
                              notice.pid));
  } else {
    raise("write", fmt::format("warning: cannot write {}; the program goes on unsampled, and the "
                               "file keeps what came before",
                               notice.detail));
  }
}

void Narrator::failed(const std::string& reason) {
  raise("failure", fmt::format("warning: sampling has stopped: {}; the program goes on", reason));
}

void Narrator::finished(const job::Summary& summary) {
  suspending();
  std::vector<Output> first;
  for (const job::OutputFiles& files : summary.files) {
    const Written written = finish_outputs(files, options_);
    if (!written.problem.empty()) raise("write", "warning: " + written.problem);
    if (&files == summary.files.data() && written.problem.empty()) first = written.outputs;
  }
  wrote_outputs_ = !summary.files.empty() && !topics_raised_.contains("write");
  if (!first.empty()) tell(closing_words(summary, first));
}

std::string Narrator::closing_words(const job::Summary& summary,
                                    const std::vector<Output>& outputs) const {
  const job::OutputPlan& plan = options_.request.output;
  const auto& place = summary.files.front().placement;
  const bool per_rank = place && (placement_ || summary.files.size() > 1);
  std::vector<std::string> names;
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    names.push_back(per_rank ? shell_word((plan.folder / job::job_prefix(plan, *place)).native()) +
                                   "*" + plan.suffixes[index]
                             : shell_word(outputs[index].path.native()));
  }
  std::string text = fmt::format("wrote {}", fmt::join(names, ", "));
  if (per_rank) {
    text += ", one per rank";
  } else if (summary.files.size() > 1) {
    text += fmt::format(" and {} for its ranks", counted(summary.files.size() - 1, "more file"));
  }
  const std::size_t best = plan.recording.value_or(0);
  return fmt::format("{} ({}{})\nnext: {}", text, tally(summary.totals),
                     summary.complete ? "" : ", cut short",
                     next_step(outputs[best].format, names[best]));
}

}  // namespace pysample::cli
