#include "record_messages.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include <unistd.h>
#include "arguments.hpp"
#include "messages.hpp"
#include "pysample/job/once_per_host.hpp"
#include "pysample/job/placement.hpp"
#include "record_outputs.hpp"
#include "refusals.hpp"
#include "report.hpp"

namespace pysample::cli {
namespace {

std::string tally(const job::Progress& progress) {
  const auto& counts = progress.counts;
  std::string text =
      fmt::format("{} in {:.1f} s", counted(counts.ticks, "sample"), progress.elapsed.count());
  // Missed ticks are mentioned only if there is more than one for this many ticks taken.
  constexpr std::uint64_t kTicksPerToleratedMiss = 100;
  if (counts.missed_ticks * kTicksPerToleratedMiss > counts.ticks) {
    text += fmt::format(", {} missed", counts.missed_ticks);
  }
  return text;
}

std::string next_step(Format format, const std::string& files) {
  switch (format) {
    case Format::Pstats:
      return "pysample report " + files;
    case Format::FlameGraph:
      return fmt::format("open {} in a browser", files);
    case Format::Speedscope:
      return fmt::format("open {} at https://www.speedscope.app", files);
    case Format::ChromeTrace:
      return fmt::format("open {} at https://ui.perfetto.dev", files);
    case Format::Pprof:
      return "go tool pprof -top " + files;
    case Format::Collapsed:
      break;
  }
  return "less " + files;
}

}  // namespace

RecordMessages::RecordMessages(const RecordOptions& options)
    : options_(options),
      placement_(!options.command.empty() ? job::placement_of(::getpid()) : std::nullopt),
      status_(!options.command.empty()) {}

bool RecordMessages::shows_progress() const {
  return !options_.quiet && !placement_ && StatusLine::is_possible();
}

void RecordMessages::tell(const std::string& message) {
  const std::scoped_lock lock(mutex_);
  status_.clear();
  if (!options_.quiet) say(message);
}

void RecordMessages::raise(const char* topic, const std::string& message) {
  const std::scoped_lock lock(mutex_);
  status_.clear();
  if (topics_raised_.insert(topic).second) say_once_per_host(topic, message);
}

void RecordMessages::started(const job::OutputFiles& files) {
  first_output_ = files.outputs.front();
}

void RecordMessages::has_sampled() {
  if (const os::FileDescriptor ready(options_.ready_descriptor); ready)
    ::dprintf(ready.get(), "%s\n", first_output_.c_str());
  if (options_.command.empty() && !options_.request.duration) {
    tell(fmt::format(
        "sampling {} until it ends; press Ctrl-C to stop",
        options_.job ? "job " + options_.job->id : fmt::format("process {}", options_.pid)));
  }
}

void RecordMessages::progress(const job::Progress& progress) {
  const std::scoped_lock lock(mutex_);
  status_.show("pysample: " + tally(progress));
}

void RecordMessages::suspending() {
  const std::scoped_lock lock(mutex_);
  status_.clear();
}

void RecordMessages::refused(const job::RefusedProcess& process) {
  raise("refusal", explain(process, options_.command));
}

void RecordMessages::left_out(const job::LeftOut& processes) {
  raise(fmt::format("left-out{}", static_cast<int>(processes.reason)).c_str(), explain(processes));
}

void RecordMessages::notice(const capture::Notice& notice) {
  const bool is_write = notice.kind == capture::Notice::Kind::WriteFailed;
  raise(is_write ? "write" : fmt::format("notice{}", static_cast<int>(notice.kind)).c_str(),
        explain(notice));
}

void RecordMessages::failed(const std::string& reason) {
  raise("failure", fmt::format("warning: sampling has stopped: {}; the program goes on", reason));
}

void RecordMessages::finished(const job::Summary& summary) {
  suspending();
  // For each format, the names to type: one pattern stands for all ranks of a job.
  std::vector<Words> names(options_.formats.size());
  const job::OutputPlan& plan = options_.request.output;
  bool per_rank = false;
  for (const job::OutputFiles& files : summary.files) {
    if (const auto problem = finish_outputs(files, options_)) {
      raise("write", "warning: " + *problem);
      continue;
    }
    const bool one_of_many = files.placement && (placement_ || summary.files.size() > 1);
    per_rank = per_rank || one_of_many;
    for (std::size_t format = 0; format < names.size(); ++format) {
      const std::string name =
          one_of_many
              ? shell_word((plan.folder / job::job_prefix(plan, *files.placement)).native()) + "*" +
                    plan.suffixes[format]
              : shell_word(files.outputs[format].native());
      if (std::ranges::count(names[format], name) == 0) names[format].push_back(name);
    }
  }
  wrote_outputs_ = !summary.files.empty() && !topics_raised_.contains("write");
  if (summary.files.empty() && summary.passed_over && !placement_) {
    raise("rank", "no profile: no process has a rank that --rank lists; leave it out");
  }
  if (names.front().empty() || !prints_summary(summary)) return;

  Words all;
  for (const Words& some : names) all.insert(all.end(), some.begin(), some.end());
  const std::size_t best = plan.recording.value_or(0);
  if (shows_progress() && plan.recording && summary.files.size() == 1) {
    const std::string text = short_report(summary.files.front().recording, options_.view);
    if (!text.empty()) static_cast<void>(std::fputs(fmt::format("\n{}\n", text).c_str(), stderr));
  }
  tell(fmt::format("wrote {}{} ({}{})\nnext: {}", fmt::join(all, ", "),
                   per_rank ? ", one per rank" : "", tally(summary.totals),
                   summary.complete ? "" : ", cut short",
                   next_step(options_.formats[best], fmt::to_string(fmt::join(names[best], " ")))));
}

// Rank 0 prints the closing summary. If rank 0's file is missing, because that rank runs without
// pysample or writes to another disk, one rank on each host prints the summary instead.
bool RecordMessages::prints_summary(const job::Summary& summary) const {
  if (!placement_ || placement_->rank == 0) return true;
  profile::Placement first = *placement_;
  first.rank = 0;
  const job::OutputPlan& plan = options_.request.output;
  const std::string base = (plan.folder / job::base_name(plan, {first}, 0)).native();
  const auto exists = [&](const std::string& suffix) {
    return ::access((base + suffix).c_str(), F_OK) == 0;
  };
  const bool has_had_time =
      summary.totals.elapsed > job::kStartSpread || !options_.view.keeps(first);
  return has_had_time && !exists(".prof") && std::ranges::none_of(plan.suffixes, exists) &&
         job::is_first_on_host(*placement_, "files");
}

}  // namespace pysample::cli
