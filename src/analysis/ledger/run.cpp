#include "run.hpp"

#include <set>

#include "frames/frame_roles.hpp"

namespace pysample::analysis {
namespace {

// A file library can also work on memory alone. It is taken to do so if the whole rank moves fewer
// bytes than this in each second of such work.
constexpr double kLeastIoBytesPerSecond = 10'000;
constexpr double kLeastTailOfLongTask = 0.1;

void count_io_on_memory_as_work(RunRecording& recording) {
  const RankSummary& rank = recording.summary();
  if (rank.total(&SiteCost::bytes_read) + rank.total(&SiteCost::bytes_written) >=
      kLeastIoBytesPerSecond * rank.time[Activity::Io])
    return;
  for (State& state : recording.timeline.states) {
    // These libraries map a file into memory, and no counter shows those bytes.
    const bool maps_files = holds_any(rank.sites[state.site].callee, {"[polars]", "[pyarrow]"});
    if (state.resource == Resource::Io && state.is_runnable && !state.is_in_call() && !maps_files)
      state.resource = Resource::Work;
  }
}

// The text that has more than half of the weight, or an empty one.
std::string majority_of(const std::map<std::string, double>& weights) {
  double all = 0;
  for (const auto& [text, weight] : weights) all += weight;
  for (const auto& [text, weight] : weights) {
    if (weight > all / 2) return text;
  }
  return {};
}

}  // namespace

JobRun::JobRun(std::vector<RunRecording> all, std::size_t max_cells) : recordings(std::move(all)) {
  share_grid(max_cells);
  for (std::uint32_t index = 0; index < recordings.size(); ++index) {
    RunRecording& recording = recordings[index];
    recording.main = static_cast<LaneId>(lanes.size());
    count_io_on_memory_as_work(recording);
    for (Lane& lane : recording.timeline.lanes) {
      lane.states = recording.timeline.states.data();
      lane.recording = index;
      lanes.push_back(&lane);
    }
  }
  number_lines();
  for (const std::span<RunRecording> job : jobs()) link_ranks(*this, job);
  for (RunRecording& recording : recordings) {
    find_roles(recording);
    link_threads(*this, recording);
  }
  if (recordings.back().job != &job()) link_jobs(*this);
  mark_long_tasks();
}

// A pool's samples do not show where its tasks begin. But a worker that stays in one function long
// after the others have run out of tasks has been in one task since it entered that function.
void JobRun::mark_long_tasks() {
  for (const Lane* idle : lanes) {
    for (Cell cell = idle->first; idle->is_in_pool && cell < idle->end(); ++cell) {
      const LaneId awaited = idle->moment(cell).awaited;
      const State& state = idle->at(cell);
      const bool lacks_task = is_lane(awaited) && (state.wait == Wait::Item || state.is_in_call() ||
                                                   cell >= idle->finished_at);
      if (lacks_task && lanes[awaited]->is_in_pool && lanes[awaited]->has(cell))
        lanes[awaited]->moments[cell - lanes[awaited]->first].in_long_task = true;
    }
  }
  for (Lane* lane : lanes) {
    const auto function_of = [&](Lane::Moment moment) -> const std::string& {
      return (*lines)[lane->states[moment.state].line].site.function;
    };
    for (auto start = lane->moments.begin(); lane->is_in_pool && start != lane->moments.end();) {
      const auto stop = std::find_if(start, lane->moments.end(), [&](Lane::Moment moment) {
        return function_of(moment) != function_of(*start);
      });
      const auto awaited =
          std::count_if(start, stop, [](Lane::Moment moment) { return moment.in_long_task; });
      const bool is_long =
          static_cast<double>(awaited) > kLeastTailOfLongTask * static_cast<double>(stop - start);
      for (; start != stop; ++start) start->in_long_task = is_long;
    }
  }
}

std::vector<std::span<RunRecording>> JobRun::jobs() {
  std::vector<std::span<RunRecording>> all;
  for (std::span rest(recordings); !rest.empty(); rest = rest.subspan(all.back().size()))
    all.push_back(rest.first(rest.front().job->ranks.size()));
  return all;
}

void JobRun::share_grid(std::size_t max_cells) {
  profile::Micros common{};
  for (const RunRecording& recording : recordings)
    common = std::max(common, recording.timeline.step);
  for (;; common *= 2) {
    first = INT64_MAX;
    end = 0;
    for (RunRecording& recording : recordings) {
      RankTimeline& timeline = recording.timeline;
      while (timeline.step < common) timeline.double_step();
      if (timeline.main().moments.empty()) continue;
      first = std::min(first, timeline.main().first);
      end = std::max(end, timeline.main().end());
    }
    first = std::min(first, end);
    if (static_cast<std::size_t>(end - first) <= max_cells) break;
  }
  step = profile::in_seconds(common);
}

void JobRun::number_lines() {
  struct Names {
    std::map<std::string, double> callees, callers;
  };
  std::map<Site, LineId> ids;
  std::vector<Names> names;
  std::set<std::pair<std::string, std::string>> drivers;
  for (RunRecording& recording : recordings) {
    RankTimeline& timeline = recording.timeline;
    const std::vector<Site>& sites = recording.summary().sites;
    drivers.insert(timeline.drivers.begin(), timeline.drivers.end());
    std::vector<LineId> line_of(sites.size(), kNoLine);
    for (State& state : timeline.states) {
      LineId& line = line_of[state.site];
      if (line == kNoLine) {
        const Site& site = sites[state.site];
        const auto [entry, is_new] =
            ids.try_emplace({site.function, site.file, site.line, site.call}, lines->size());
        if (is_new) lines->push_back({entry->first});
        line = entry->second;
      }
      state.line = line;
    }
    names.resize(lines->size());
    std::vector<std::uint32_t> cells(timeline.states.size()), used;
    for (Lane& lane : timeline.lanes) {
      for (const Lane::Moment moment : lane.moments) {
        if (cells[moment.state]++ == 0) used.push_back(moment.state);
      }
      for (const std::uint32_t id : std::exchange(used, {})) {
        const State& state = timeline.states[id];
        const Site& site = sites[state.site];
        const double count = std::exchange(cells[id], 0);
        if (state.is_work()) lane.work[state.line] += count;
        if (state.kind == State::Kind::Idle) continue;
        names[state.line].callees[site.call.empty() ? site.callee : site.call] += count;
        names[state.line].callers[site.caller] += count;
      }
    }
  }
  for (LineId id = 0; id < lines->size(); ++id) {
    auto& [site, drives] = (*lines)[id];
    site.callee = majority_of(names[id].callees);
    site.caller = majority_of(names[id].callers);
    drives = site.function == "<module>" || drivers.contains({site.file, site.function});
  }
}

}  // namespace pysample::analysis
