#include "predictions.hpp"

#include <cmath>

#include "findings/evidence.hpp"
#include "in_parts.hpp"
#include "replay.hpp"

namespace pysample::analysis {
namespace {

constexpr std::size_t kMaxCriticalLines = 5;
// Two runs of one program differ by about this share of their time.
constexpr double kRerunShare = 0.04;

using LineSet = std::vector<bool>;

// A site without a call stands for its whole line.
LineSet lines_at(const JobRun& run, std::span<const Site> sites) {
  LineSet chosen;
  for (const LedgerLine& line : *run.lines) {
    chosen.push_back(std::ranges::any_of(sites, [&](const Site& site) {
      return site.line == line.site.line && site.file == line.site.file &&
             (site.call.empty() || site.call == line.site.call);
    }));
  }
  return chosen;
}

double gain_with(const JobRun& run, const LineSet& lines, double factor, const Job* job = nullptr) {
  const auto factor_of = [&](const State& state) { return lines[state.line] ? factor : 1; };
  return std::max(0.0, replay(run, {.factor = factor_of, .job = job}));
}

// Seconds by line.
std::vector<double> critical_time(const JobRun& run) {
  std::vector<double> seconds(run.lines->size());
  for (const RunRecording& recording : run.recordings) {
    for (std::size_t id = 1; id < recording.critical_cells.size(); ++id)
      seconds[recording.timeline.states[id].line] += recording.critical_cells[id] * run.step;
  }
  return seconds;
}

// The cells of the lane's work that are in `code`, or else those that are not.
double work_in(const Lane& lane, const LineSet& code, bool is_inside) {
  double sum = 0;
  for (const auto& [line, cells] : lane.work) sum += code[line] == is_inside ? cells : 0;
  return sum;
}

// Without the code, the lane with the most other work holds the rest up. This names the line of
// that lane which is furthest from the present critical path.
std::string describe_next_bottleneck(const JobRun& run, const LineSet& code,
                                     const std::vector<double>& critical) {
  const Lane* busiest = run.lanes.front();
  double most = 0;
  for (const Lane* lane : run.lanes) {
    const double cells = work_in(*lane, code, false);
    if (!lane->is_detached && cells > most) std::tie(most, busiest) = std::pair(cells, lane);
  }
  std::vector<double> beyond(critical.size());
  std::ranges::transform(critical, beyond.begin(), std::negate());
  for (const auto& [line, cells] : busiest->work) beyond[line] += code[line] ? 0 : cells * run.step;
  const auto next = std::ranges::max_element(beyond);
  if (*next <= 0) return "other work";
  const auto rank = run.recordings[busiest->recording].summary().rank();
  return (*run.lines)[next - beyond.begin()].site.name() +
         (rank ? fmt::format(" on rank {}", *rank) : "");
}

void add_saving(const JobRun& run, const Job& job, Finding& finding) {
  if (finding.resource) {
    const auto factor = [&](const State& state) {
      return state.resource == finding.resource ? 0.0 : 1.0;
    };
    const double core_factor = finding.resource == Resource::Core ? 0 : 1;
    finding.saving =
        std::max(finding.saving, replay(run, {.factor = factor, .core_factor = core_factor}));
  }
  if (finding.code.empty()) return;
  const LineSet code = lines_at(run, finding.code);
  if (finding.is_only_collection) {
    const auto factor = [](const State& state) { return is_collection(state.sign) ? 0.0 : 1.0; };
    finding.saving = std::max(0.0, replay(run, {.factor = factor, .job = &job}));
    return;
  }
  finding.saving = gain_with(run, code, 0, &job);
  if (&job != &run.job()) return;
  // The code's time is that on the path, or if it is not there, that of the lane with the most.
  const std::vector<double> critical = critical_time(run);
  double on_path = 0, longest = 0;
  for (LineId line = 0; line < code.size(); ++line) on_path += code[line] ? critical[line] : 0;
  for (const Lane* lane : run.lanes)
    longest = std::max(longest, work_in(*lane, code, true) * run.step);
  if (on_path > longest / 2) longest = on_path;
  if (longest - finding.saving < kLeastShare * run.job().real_seconds()) return;
  finding.message += fmt::format(
      " That code takes {}, but no more than {} can be gained, since {} is then the slowest.",
      seconds_text(longest), seconds_text(finding.saving),
      describe_next_bottleneck(run, code, critical));
}

const JobRun& longest_of(const std::vector<JobRun>& runs) {
  return *std::ranges::max_element(runs, {},
                                   [](const JobRun& run) { return run.job().real_seconds(); });
}

// Why the replay says nothing of this job, or an empty text.
std::string reason_to_decline(const Job& job) {
  if (job.has_launcher() && job.ranks.size() < job.world_size())
    return "Some ranks have no recording here. Give `report` the files of all ranks.";
  if (job.has_launcher() && job.ranks.size() > 1 && !job.shows_mpi())
    return "This recording cannot show MPI. Record with native frames, or with `--mpi`.";
  if (job.ledger.seconds([](Resource resource) { return resource == Resource::Hang; }) > 0)
    return "The job is stuck, so it has no end to predict.";
  return {};
}

std::string reason_to_decline(const JobRun& run) {
  for (const RunRecording& recording : run.recordings) {
    std::string reason = recording.rank == 0 ? reason_to_decline(*recording.job) : "";
    if (!reason.empty()) return reason;
  }
  if (static_cast<double>(run.end - run.first) < kLeastSamples / 2)
    return "There are too few samples. Record for longer, or at a higher rate.";
  return {};
}

// What may use the gain up without any sign in the recording, or an empty text.
std::string hidden_limit(const JobRun& run) {
  bool changes_event_loop = false;
  double gpu = 0, unseen = 0, whole = 0;
  for (const RunRecording& recording : run.recordings) {
    for (const State& state : recording.timeline.states)
      changes_event_loop = changes_event_loop || (state.changes != 0 && state.in_loop_callback);
    const RankSummary& rank = recording.summary();
    gpu += rank.time[Activity::Gpu] + (rank.gpus.empty() ? 0 : rank.time.total());
    unseen += recording.job->ranks.size() > 1 ? rank.unseen_mpi() : 0;
    whole += rank.time.total();
  }
  if (changes_event_loop)
    return "The event loop's other tasks may then wait for timers or connections instead.";
  if (gpu > 0) return "The program may then wait longer for the GPU instead.";
  if (unseen > kLeastShare * whole)
    return "Waits in MPI may hide in the time of unknown kind. `record --mpi` shows them.";
  return {};
}

}  // namespace

Prediction predict_run(const JobRun& run, std::span<const CodeChange> changes) {
  Prediction result{.wall = run.job().real_seconds(), .note = reason_to_decline(run)};
  if (!result.note.empty()) return result;
  const auto factor = [&](const State& state) {
    double product = 1;
    for (std::size_t index = 0; index < changes.size(); ++index)
      product *= (state.changes >> index & 1) != 0 ? changes[index].factor : 1;
    return product;
  };
  const auto gain = [&](Scenario::Coupling coupling,
                        const std::function<double(const State&)>& its_factor) {
    return replay(run, {.factor = its_factor, .coupling = coupling, .reaches_workers = true});
  };
  // Code that takes less time leaves more of the cores to the threads that wait for one.
  double running = 0, changed = 0;
  for (const Lane* lane : run.lanes) {
    for (const Lane::Moment moment : lane->moments) {
      const State& state = lane->states[moment.state];
      if (!state.is_runnable || state.is_in_call()) continue;
      ++running;
      changed += factor(state);
    }
  }
  const auto with_freed_cores = [&](const State& state) {
    return factor(state) * (state.resource == Resource::Core ? changed / running : 1);
  };
  const double likely = gain(Scenario::Coupling::Likely, factor);
  auto [least, most] = std::minmax({likely, gain(Scenario::Coupling::Tight, factor),
                                    gain(Scenario::Coupling::Loose, with_freed_cores)});
  std::vector<std::string> notes;
  if (std::string limit = hidden_limit(run); !limit.empty()) {
    std::tie(least, most) = std::minmax({least, most, 0.0});
    notes.push_back(std::move(limit));
  } else if (most - least > kLeastShare * result.wall) {
    notes.emplace_back(
        "The samples do not show how freely the work can be shared out or overlapped, so the range "
        "is wide.");
  }
  if (std::abs(likely) < kNegligibleShare * result.wall)
    notes.emplace_back("Hardly anything was seen to wait for that code.");
  if (!run.job().last_places().empty() || run.job().ranks.front().is_part)
    notes.emplace_back("This is only for the part of the run that the report covers.");
  const double error = std::hypot(std::sqrt(std::abs(likely) * run.step), kRerunShare * result.wall,
                                  kLeastShare * likely);
  result.range = {std::max(0.0, result.wall - likely), std::max(0.0, result.wall - most - error),
                  result.wall - least + error};
  result.note = fmt::to_string(fmt::join(notes, " "));
  return result;
}

std::string describe_bottleneck_after(const JobRun& run, double factor, double gain) {
  const std::vector<double> before = critical_time(run);
  std::vector<double> after = before;
  LineSet code(after.size());
  double expected = 0;
  for (const RunRecording& recording : run.recordings) {
    for (std::size_t id = 1; id < recording.critical_cells.size(); ++id) {
      const State& state = recording.timeline.states[id];
      if (state.changes == 0) continue;
      const double saved = recording.critical_cells[id] * run.step * (1 - factor);
      code[state.line] = true;
      after[state.line] -= saved;
      expected += saved;
    }
  }
  // A gain that falls short of the code's time on the path shows that the path has moved.
  if (expected - gain >= kLeastShare * run.job().real_seconds())
    return describe_next_bottleneck(run, code, before);
  const Site& site = (*run.lines)[std::ranges::max_element(after) - after.begin()].site;
  return site.file.empty() ? "start-up" : site.name();
}

void add_savings(const std::vector<JobRun>& runs, std::vector<Finding>& findings) {
  std::map<std::size_t, std::pair<const JobRun*, const Job*>> by_index;
  for (const JobRun& run : runs) {
    for (const RunRecording& recording : run.recordings)
      by_index[recording.job->index] = {&run, recording.job};
  }
  for (Finding& finding : findings) {
    for (const std::size_t job : finding.jobs)
      add_saving(*by_index.at(job).first, *by_index.at(job).second, finding);
  }
}

std::vector<CriticalLine> critical_lines(const std::vector<JobRun>& runs) {
  const JobRun& run = longest_of(runs);
  if (!reason_to_decline(run).empty()) return {};
  const double wall = run.job().real_seconds();
  const std::vector<double> critical = critical_time(run);
  // A line has one entry for each MPI call there, and the longest of them stands for all.
  std::map<std::pair<std::string_view, std::uint32_t>, std::vector<LineId>> entries;
  for (LineId id = 0; id < critical.size(); ++id) {
    const Site& site = (*run.lines)[id].site;
    if (!site.file.empty()) entries[{site.file, site.line}].push_back(id);
  }
  std::vector<double> busiest(critical.size());
  for (const Lane* lane : run.lanes) {
    if (!lane->has_user_code && lane != &run.recordings[lane->recording].timeline.main()) continue;
    for (const auto& [line, cells] : lane->work)
      busiest[line] = std::max(busiest[line], cells * run.step);
  }
  std::vector<CriticalLine> lines;
  for (const auto& [place, ids] : entries) {
    double on_path = 0, most = 0;
    for (const LineId id : ids) {
      on_path += critical[id];
      most += busiest[id];
    }
    const Site& site = (*run.lines)[std::ranges::max(ids, {}, [&](LineId id) {
                         return critical[id] + busiest[id];
                       })].site;
    if (on_path >= kNegligibleShare * wall) {
      lines.push_back({site, std::min(on_path, wall), wall});
    } else if (most >= kLeastLoss * wall) {
      lines.push_back({site, most, wall, false});
    }
  }
  std::ranges::stable_sort(lines, std::greater(), [](const CriticalLine& line) {
    return std::pair(line.is_on_path, line.seconds);
  });
  std::array<std::size_t, 2> shown{};
  std::erase_if(lines, [&](const CriticalLine& line) {
    return ++shown.at(line.is_on_path ? 1 : 0) > kMaxCriticalLines;
  });
  in_parts(lines.size(), [&](std::size_t index) {
    CriticalLine& line = lines[index];
    const Site whole{.file = line.site.file, .line = line.site.line};
    if (line.is_on_path) line.gain_if_halved = gain_with(run, lines_at(run, {&whole, 1}), 0.5);
  });
  return lines;
}

void add_seconds_in_changes(const JobRun& run, std::size_t change_count) {
  if (change_count == 0) return;
  for (const Lane* lane : run.lanes) {
    std::vector<double>& seconds = run.recordings[lane->recording].job->seconds_in_changes;
    seconds.resize(change_count);
    for (const Lane::Moment moment : lane->moments) {
      for (std::uint32_t bits = lane->states[moment.state].changes; bits != 0; bits &= bits - 1)
        seconds[std::countr_zero(bits)] += run.step;
    }
  }
}

Prediction predict(const std::vector<JobRun>& runs, std::span<const CodeChange> changes) {
  std::uint32_t seen = 0;
  const JobRun* chosen = nullptr;
  for (const JobRun& run : runs) {
    std::uint32_t its_changes = 0;
    for (const RunRecording& recording : run.recordings) {
      for (const State& state : recording.timeline.states) its_changes |= state.changes;
    }
    seen |= its_changes;
    if (its_changes != 0 &&
        (chosen == nullptr || run.job().real_seconds() > chosen->job().real_seconds()))
      chosen = &run;
  }
  Prediction result = chosen != nullptr ? predict_run(*chosen, changes) : Prediction();
  if (runs.size() > 1 && chosen != nullptr)
    result.note += fmt::format("{}This is for job {}, the longest that runs the code.",
                               result.note.empty() ? "" : " ", chosen->job().index + 1);
  for (std::size_t index = 0; index < changes.size(); ++index) {
    if ((seen >> index & 1) == 0) result.unseen_names.push_back(changes[index].name);
  }
  return result;
}

}  // namespace pysample::analysis
