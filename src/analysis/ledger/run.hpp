// The threads of a job, and of the jobs that it has started, with whom each awaits at each moment.
#pragma once

#include <atomic>

#include "pysample/analysis/report.hpp"
#include "timeline.hpp"

namespace pysample::analysis {

// A thread that does less than this share of something is taken not to do it at all.
inline constexpr double kNegligibleShare = 0.03;

struct RunRecording {
  RankTimeline timeline;
  Job* job = nullptr;
  std::uint32_t rank = 0;  // A place in the job's `ranks`.
  LaneId main = 0;         // Its other lanes follow this one.
  // Whether it only hands out work to the other ranks, and so is meant to wait for them.
  bool is_master = false;
  std::vector<float> critical_cells;  // By state: how many are on the critical path.

  [[nodiscard]] RankSummary& summary() const { return job->ranks[rank]; }
  [[nodiscard]] LaneId end_of_lanes() const {
    return main + static_cast<LaneId>(timeline.lanes.size());
  }
};

class JobRun {
 public:
  // The recordings are sorted by job and rank, and the first job has started any others. Their
  // timelines are shortened to about `max_cells`.
  JobRun(std::vector<RunRecording> all, std::size_t max_cells);

  [[nodiscard]] Job& job() const { return *recordings.front().job; }
  [[nodiscard]] const RunRecording& recording_of(LaneId lane) const {
    return recordings[lanes[lane]->recording];
  }
  [[nodiscard]] bool is_main(LaneId lane) const { return recording_of(lane).main == lane; }
  [[nodiscard]] bool is_starter(LaneId lane) const {
    return lane == 0 || (is_main(lane) && recording_of(lane).timeline.lanes.size() > 1);
  }
  void link(Lane& waiter, Cell cell, LaneId awaited, bool is_inferred = false) const {
    waiter.moments[cell - waiter.first].awaited = awaited;
    waiter.moments[cell - waiter.first].is_inferred = is_inferred;
    if (!is_lane(awaited)) return;
    // Several threads link a large job, and a write makes the others fetch the lane again.
    const std::atomic_ref is_awaited(lanes[awaited]->is_awaited);
    if (!is_awaited) is_awaited = true;
  }
  // The recordings of each job, in order.
  [[nodiscard]] std::vector<std::span<RunRecording>> jobs();

  // The lane that `lane` awaits, or kNobody. The GIL's holder does not count: it takes the waiter's
  // time away, but the waiter needs nothing that it has done.
  [[nodiscard]] LaneId needed_by(LaneId lane, Cell cell) const {
    const Lane::Moment moment = lanes[lane]->moment(cell);
    const bool is_needed = is_lane(moment.awaited) &&
                           lanes[lane]->states[moment.state].kind != State::Kind::WaitsForGil;
    return is_needed ? moment.awaited : Lane::kNobody;
  }
  // The lane at which the chain of waits from `lane` ends. That may be `lane` itself.
  [[nodiscard]] LaneId root_of(LaneId lane, Cell cell) const {
    // The longest chain goes from an idle helper to its main thread, to a job that this has
    // started, to another rank there, and to a worker of that rank.
    constexpr int kLongestChain = 4;
    if (!lanes[lane]->has(cell)) lane = starter_of(lane);
    for (int link = 0; link < kLongestChain; ++link) {
      const LaneId next = needed_by(lane, cell);
      if (next == Lane::kNobody) break;
      lane = next;
    }
    return lane;
  }
  // The lane that is taken to have started `lane`. A rank of the first job is its own starter.
  [[nodiscard]] LaneId starter_of(LaneId lane) const {
    const RunRecording& recording = recording_of(lane);
    if (recording.main != lane) return recording.main;
    return recording.job == &job() ? lane : 0;
  }

  std::vector<RunRecording> recordings;
  std::vector<Lane*> lanes;
  std::shared_ptr<std::vector<LedgerLine>> lines = std::make_shared<std::vector<LedgerLine>>();
  double step = 0;  // The seconds of a cell.
  Cell first = 0, end = 0;

 private:
  void share_grid(std::size_t max_cells);
  void number_lines();
  void mark_long_tasks();
};

// A launcher or a master has one recording, and the jobs that it starts begin while it runs.
bool may_have_started(const RunRecording& parent, const Job& job);

// Fills in the part that each lane plays. It must come before the links between threads.
void find_roles(RunRecording& recording);

// Each of these fills in `Lane::Moment::awaited` for one kind of wait.
void link_ranks(JobRun& run, std::span<RunRecording> job);
void link_threads(JobRun& run, RunRecording& recording);
void link_jobs(JobRun& run);

}  // namespace pysample::analysis
