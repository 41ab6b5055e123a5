#include "cell_shares.hpp"

#include <cmath>

namespace pysample::analysis {

CellShares::CellShares(const JobRun& run, const RunRecording& recording)
    : run_(run), recording_(recording), main_(recording.timeline.main()) {
  if (recording.timeline.lanes.size() == 1) return;
  counts_.resize(main_.moments.size());
  for (LaneId id = recording.main; id < recording.end_of_lanes(); ++id) {
    const Lane& lane = *run.lanes[id];
    for (Cell cell = std::max(lane.first, main_.first); cell < std::min(lane.end(), main_.end());
         ++cell) {
      Counts& counts = counts_[cell - main_.first];
      const Role role = role_of(id, cell);
      counts.working += role == Role::Works ? 1 : 0;
      counts.waiting += role == Role::Waits ? 1 : 0;
      counts.spare += role == Role::Spare ? 1 : 0;
      most_working_ = std::max(most_working_, counts.working);
      counts.running += lane.at(cell).is_runnable && cell < lane.finished_at ? 1 : 0;
    }
  }
  const profile::Limits& limits = recording.summary().limits;
  auto cores = static_cast<std::uint32_t>(limits.cores.size());
  if (cores == 0) return;
  if (limits.cpu_quota_percent != 0) cores = std::min(cores, (limits.cpu_quota_percent + 99) / 100);
  for (Counts& counts : counts_) counts.idle_cores = cores - std::min(cores, counts.running);
}

CellShares::Role CellShares::role_of(LaneId id, Cell cell) const {
  const Lane& lane = *run_.lanes[id];
  const State& state = lane.at(cell);
  if (id == recording_.main || state.kind == State::Kind::Idle || state.kind == State::Kind::Unseen)
    return Role::None;
  if (lane.is_detached && run_.needed_by(recording_.main, cell) != id) return Role::None;
  const bool awaits_lane = is_lane(lane.moment(cell).awaited);
  if (state.kind == State::Kind::Busy || (state.wait == Wait::Child && !awaits_lane))
    return Role::Works;
  if (!awaits_lane || !lane.is_worker()) return Role::None;
  if (state.kind == State::Kind::WaitsForGil || state.wait == Wait::Lock) return Role::Waits;
  // An event loop hands a pool single calls, and is not meant to keep it busy.
  const bool lacks_task = cell >= lane.finished_at || (lane.is_in_pool && state.wait == Wait::Item);
  if (lacks_task) return main_.at(cell).wait == Wait::Events ? Role::None : Role::Spare;
  // A worker that waits for workers or a child of its own is a parent.
  const bool is_parent = state.wait == Wait::Workers || state.wait == Wait::Child;
  return lane.has_own_work && !is_parent ? Role::Waits : Role::None;
}

bool CellShares::main_lacks_input(Cell cell) const {
  const State& state = main_.at(cell);
  return state.wait == Wait::Batch ||
         (state.awaits_stage() && main_.has_own_work && !are_cores_full(cell));
}

bool CellShares::is_shared_out(Cell cell) const {
  if (counts_at(cell).working == 0) return false;
  const LaneId awaited = run_.needed_by(recording_.main, cell);
  return awaited > recording_.main && awaited < recording_.end_of_lanes() &&
         main_.at(cell).wait != Wait::Lock && !main_lacks_input(cell);
}

double CellShares::of(LaneId lane, Cell cell) const {
  if (counts_.empty() || !is_shared_out(cell)) return lane == recording_.main ? 1 : 0;
  const Counts counts = counts_at(cell);
  // Workers beyond the most that ever work at once, as behind a semaphore, are not missed.
  const double spare = std::min(counts.spare, std::max(most_working_, 2U) - counts.working);
  const double idle = std::min<double>(counts.waiting + spare, counts.idle_cores);
  const double part = 1 / (counts.working + idle);
  const Role role = role_of(lane, cell);
  if (role == Role::Works) return part;
  if (role == Role::None || idle == 0) return 0;
  return part * idle / (counts.waiting + spare) * (role == Role::Spare ? spare / counts.spare : 1);
}

}  // namespace pysample::analysis
