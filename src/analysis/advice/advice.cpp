#include "advice.hpp"

#include "findings/evidence.hpp"

namespace pysample::analysis {
namespace {

using Place = LineSigns::Place;

// A remedy should make its lines twice as fast, so the fault must take half of their time. The
// collector and the kernel also empty the caches, so removing them gains more than their own time.
constexpr double kLeastShareOfLine = 0.5;
constexpr double kLeastShareOfUpkeep = 0.4;
// A program may well compile or join a few times.
constexpr std::uint32_t kLeastCalls = 6;
// Calls are short if this share of their samples has found a new one. Only half of the new ones may
// be seen, since a loop's variable often takes turns at two addresses.
constexpr double kLeastShareOfNewCalls = 0.3;
// Making a set takes as long as several searches. In this time, a list is searched a hundred times.
constexpr double kLeastSearchSecondsPerItem = 0.5e-6;
// The collector holds others up if the path has this many times as much of it as a rank has.
constexpr double kUneven = 1.3;

// A line's seconds on the critical path, and what all ranks have shown of it.
struct Line {
  Site site;
  double seconds = 0;
  double awake = 0;  // The part of `seconds` in which it runs, or waits for a core.
  std::array<double, kSignCount> by_sign{};
  double driven = 0;  // The seconds of the faulty lines that it runs for each row or element.
  LineSigns facts;
  bool collects_unevenly = false;  // The path has far more of its collections than a rank has.

  [[nodiscard]] double of(Sign sign) const { return by_sign.at(static_cast<std::size_t>(sign)); }
  [[nodiscard]] LineSigns::Seen seen(Sign sign) const {
    const auto found = facts.signs.find(sign);
    return found != facts.signs.end() ? found->second : LineSigns::Seen();
  }
};
using Lines = std::map<Place, Line>;

double samples_of(const LineSigns::Seen& seen) {
  double sum = 0;
  for (const auto& [call, samples] : seen.samples_by_call) sum += samples;
  return sum;
}

// A library's function can loop for long on small arguments, and one key can select many rows. Such
// a call lasts from one sample to the next.
void drop_long_calls(Line& line) {
  for (const Sign sign :
       {Sign::RowIndex, Sign::Elements, Sign::TensorElements, Sign::SmallArrays}) {
    const LineSigns::Seen seen = line.seen(sign);
    if (seen.calls < kLeastShareOfNewCalls * samples_of(seen))
      line.by_sign.at(static_cast<std::size_t>(sign)) = 0;
  }
}

Lines lines_on_path(const JobRun& run, const Job& job) {
  Lines lines;
  for (const RunRecording& recording : run.recordings) {
    for (std::size_t id = 1; recording.job == &job && id < recording.critical_cells.size(); ++id) {
      const State& state = recording.timeline.states[id];
      const double seconds = recording.critical_cells[id] * run.step;
      const Site& site = (*run.lines)[state.line].site;
      if (seconds == 0 || is_startup(state.resource) || site.file.empty()) continue;
      Line& line = lines[{site.file, site.line}];
      if (line.seconds == 0 || line.site.function == "<lambda>" || !line.site.call.empty())
        line.site = site;
      line.seconds += seconds;
      line.awake += state.is_runnable ? seconds : 0;
      line.by_sign.at(static_cast<std::size_t>(state.sign)) += seconds;
    }
  }
  for (const RankSummary& rank : job.ranks) {
    for (const auto& [place, facts] : rank.signs) {
      if (const auto line = lines.find(place); line != lines.end()) line->second.facts += facts;
    }
  }
  const auto ranks = static_cast<double>(job.ranks.size());
  for (auto& [place, line] : lines) {
    drop_long_calls(line);
    line.collects_unevenly = ranks > 1 && line.of(Sign::Collection) >
                                              kUneven * line.seen(Sign::Collection).seconds / ranks;
    if (line.facts.running > 0)
      line.by_sign.back() = line.awake * line.seen(Sign::PageFaults).seconds / line.facts.running;
  }
  return lines;
}

// The time that something takes to grow by copies is mostly spent at its larger sizes, but a
// quarter of it or more is spent at others. A window that slides keeps its size.
bool changes_size(const LineSigns::Seen& seen) {
  return std::ranges::all_of(seen.sizes, [&](const auto& size) {
    return size.second <= (1 - kLeastShare) * seen.seconds;
  });
}

// A set gains nothing where each of many lists is searched once.
bool keeps_to_few_lists(const LineSigns::Seen& seen) {
  return std::ranges::any_of(seen.samples_by_call,
                             [&](const auto& list) { return 3 * list.second > samples_of(seen); });
}

// Some signs are a fault only if they come again and again.
bool is_fault(const Line& line, Sign sign) {
  const LineSigns::Seen seen = line.seen(sign);
  switch (sign) {
    case Sign::GrowingArray:
    case Sign::GrowingText:
    case Sign::GrowingList:
      return changes_size(seen);
    case Sign::GrowingTable:
    case Sign::JitCompiling:
    case Sign::SourceCompiling:
      return seen.calls >= kLeastCalls;
    case Sign::RegexCompiling:
      // A single loop may well compile each of many patterns once.
      return line.site.callee.starts_with("compile ") ? seen.loops > 1 : seen.calls >= kLeastCalls;
    case Sign::ListSearch:
      return !seen.sizes.empty() && keeps_to_few_lists(seen) &&
             seen.seconds >
                 kLeastSearchSecondsPerItem * static_cast<double>(seen.sizes.rbegin()->first);
    case Sign::PageFaults:
      return line.facts.loop_line != 0;
    default:
      return sign > Sign::LargeArrays;
  }
}

double piecewise_seconds(const Line& line) {
  double sum = 0;
  for (std::size_t index = 0; index < kSignCount; ++index)
    sum += is_piecewise(static_cast<Sign>(index)) ? line.by_sign.at(index) : 0;
  return sum;
}

// The fault that takes enough of the line's time. All piecewise work counts as one fault here,
// since one loop mixes its kinds.
Sign fault_of(const Line& line) {
  const double piecewise = piecewise_seconds(line);
  for (std::size_t index = 0; index < kSignCount; ++index) {
    const auto sign = static_cast<Sign>(index);
    const double least = sign >= Sign::Collection ? kLeastShareOfUpkeep : kLeastShareOfLine;
    // What grows is small at first.
    const bool grows = sign >= Sign::GrowingArray && sign <= Sign::GrowingList;
    const double seconds = line.of(sign) + (grows && line.of(sign) > piecewise ? piecewise : 0);
    if (!is_piecewise(sign) && seconds > least * line.seconds && is_fault(line, sign)) return sign;
  }
  const bool is_in_loop = piecewise > 0 || line.facts.driver;
  const double in_loop = piecewise + line.of(Sign::Interpreting) + line.driven;
  if (is_in_loop && in_loop > kLeastShareOfLine * (line.seconds + line.driven))
    return Sign::Elements;
  // All ranks wait for such collections, so they cost more than their share of the line.
  return line.collects_unevenly ? Sign::Collection : Sign::None;
}

// A line such as that of `apply` is the one to change, though most of the loop's time counts at the
// lines of the function that it is given.
void add_driven_time(Lines& lines) {
  for (const auto& [place, line] : lines) {
    const auto driver = line.facts.driver ? lines.find(*line.facts.driver) : lines.end();
    if (driver != lines.end() && is_piecewise(fault_of(line)))
      driver->second.driven += line.seconds;
  }
}

// Lines with one fault make one piece of advice if they have the same key.
std::tuple<Place, std::string> group_of(const Lines& lines, const Line* line, Sign fault) {
  if (is_collection(fault) || fault == Sign::SmallTasks) return {};
  if (line->facts.driver && lines.contains(*line->facts.driver))
    line = &lines.at(*line->facts.driver);
  const Site& site = line->site;
  if (line->facts.loop_line != 0) return {{site.file, line->facts.loop_line}, ""};
  const bool is_alone = site.function == "<module>" || !is_piecewise(fault) ||
                        line->of(Sign::Iterrows) + line->of(Sign::RowApply) > 0;
  return {{site.file, is_alone ? site.line : 0}, is_alone ? "" : site.function};
}

// Of a loop's kinds of piecewise work, the one that makes the loop is the one to mend.
Sign main_piecewise_sign(std::span<const Line* const> lines) {
  const auto seconds_of = [&](Sign sign) {
    double sum = 0;
    for (const Line* line : lines) sum += line->of(sign);
    return sum;
  };
  for (const Sign sign : {Sign::Iterrows, Sign::RowApply, Sign::Vectorize}) {
    if (seconds_of(sign) > 0) return sign;
  }
  constexpr std::array kOthers{Sign::RowIndex, Sign::Elements, Sign::TensorElements,
                               Sign::SmallArrays};
  return *std::ranges::max_element(kOthers, {}, seconds_of);
}

Advice advice_for(std::vector<const Line*> lines, Sign fault) {
  Advice advice{.sign = is_piecewise(fault) ? main_piecewise_sign(lines) : fault};
  std::ranges::stable_sort(lines, std::greater(),
                           [&](const Line* line) { return line->of(advice.sign); });
  for (const Line* line : lines) {
    advice.code.push_back({line->site});
    advice.code.back().call.clear();
    advice.seconds += line->seconds;
    advice.sign_seconds += is_piecewise(fault) ? piecewise_seconds(*line) : line->of(fault);
    advice.seen += line->seen(advice.sign);
  }
  advice.falls_unevenly = lines.front()->collects_unevenly;
  return advice;
}

// The collector runs at whichever line happens to allocate, so those lines are not at fault.
double size_of(const Advice& advice) {
  return is_collection(advice.sign) ? advice.sign_seconds : advice.seconds;
}

// With the largest first.
std::vector<Advice> find_advice(const Lines& lines) {
  std::map<std::pair<Sign, std::tuple<Place, std::string>>, std::vector<const Line*>> groups;
  for (const auto& [place, line] : lines) {
    if (const Sign fault = fault_of(line); fault != Sign::None)
      groups[{fault, group_of(lines, &line, fault)}].push_back(&line);
  }
  std::vector<Advice> all;
  for (auto& [key, members] : groups) {
    Advice advice = advice_for(std::move(members), key.first);
    // A loop that hardly touches its arrays would not become faster with whole ones.
    if (advice.sign_seconds > kLeastShare * advice.seconds) all.push_back(std::move(advice));
  }
  std::ranges::stable_sort(all, std::greater(), size_of);
  return all;
}

void explain(const Advice& advice, Finding& finding) {
  AdviceText text = text_of(advice);
  finding.pattern = text.pattern;
  finding.message += ' ' + text.seen;
  finding.remedy = std::move(text.remedy);
  finding.rewrite = std::move(text.rewrite);
}

Finding finding_for(const Advice& advice, const Job& job) {
  const Site& site = advice.code.front();
  const Ranks ranks = select(job, [&](const RankSummary& rank) {
    const auto line = rank.signs.find({site.file, site.line});
    return line != rank.signs.end() && line->second.signs.contains(advice.sign);
  });
  Finding finding = make_finding("slow-code", ranks.empty() ? all_of(job) : ranks,
                                 size_of(advice) * std::max<double>(1, std::ssize(ranks)), site);
  finding.jobs = {job.index};
  finding.code = advice.code;
  finding.is_only_collection = is_collection(advice.sign);
  const std::size_t more = advice.code.size() - 1;
  finding.message =
      fmt::format("{}{} {} {} of the run.", site.name_with_callee(),
                  more == 0 ? "" : " and " + counted(more, "more line"),
                  more == 0 ? "takes" : "take", percent_text(advice.seconds, advice.path_seconds));
  explain(advice, finding);
  return finding;
}

void advise(const JobRun& run, const Job& job, Findings& findings) {
  Lines lines = lines_on_path(run, job);
  add_driven_time(lines);
  const double path = run.job().real_seconds();
  const auto is_of_job = [&](const Finding& finding) {
    return finding.pattern.empty() && finding.jobs == std::vector{job.index};
  };
  std::optional<std::size_t> last;
  std::vector<std::string> smaller;
  for (Advice& advice : find_advice(lines)) {
    advice.path_seconds = path;
    const double seconds = size_of(advice);
    if (seconds < kLeastShare * path || !has_enough_samples(seconds, job.ranks.front())) {
      if (seconds >= kNegligibleShare * path && has_enough_samples(2 * seconds, job.ranks.front()))
        smaller.push_back(fmt::format("{} at {} ({})", text_of(advice).pattern,
                                      advice.code.front().place(), percent_text(seconds, path)));
      continue;
    }
    const auto other = std::ranges::find_if(findings, [&](const Finding& finding) {
      return is_of_job(finding) && !finding.code.empty() &&
             std::ranges::any_of(advice.code, [&](const Site& site) {
               return site.file == finding.site.file && site.line == finding.site.line;
             });
    });
    last = other - findings.begin();
    if (other != findings.end()) {
      explain(advice, *other);
    } else {
      findings.push_back(finding_for(advice, job));
    }
  }
  if (last && !smaller.empty())
    findings[*last].message += fmt::format(" Smaller faults: {}.", fmt::join(smaller, ", "));
}

}  // namespace

void add_advice(const std::vector<JobRun>& runs, std::vector<Finding>& findings) {
  for (const JobRun& run : runs) {
    for (const RunRecording& recording : run.recordings) {
      if (recording.rank == 0) advise(run, *recording.job, findings);
    }
  }
}

}  // namespace pysample::analysis
