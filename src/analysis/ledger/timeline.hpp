// What the threads of one recording do at each moment of a grid that all recordings share.
#pragma once

#include "pysample/analysis/call_tree.hpp"
#include "pysample/analysis/ledger.hpp"
#include "pysample/analysis/signs.hpp"
#include "pysample/profile/mpi.hpp"

namespace pysample::analysis {

// Cell i is the moment (i + 1) * `RankTimeline::step` after the report's origin.
using Cell = std::int64_t;

struct State {
  enum class Kind : std::uint8_t {
    Unseen,  // Before the first sample, or after the last.
    Busy,    // It waits for no other thread or rank, though perhaps for a core, a file or a timer.
    InCall,  // It is in MPI, or in another call that ranks take part in.
    Waits,   // For another thread or process. `wait` says how.
    WaitsForGil,
    Idle,  // A library's thread or process has nothing to do.
  };

  Kind kind = Kind::Unseen;
  Wait wait = Wait::None;
  Resource resource = Resource::Setup;  // What the time is booked to if the thread awaits nobody.
  Sign sign = Sign::None;
  bool is_runnable : 1 = false;
  bool lacks_core : 1 = false;
  bool holds_gil : 1 = false;
  bool moves_data : 1 = false;
  bool in_loop_callback : 1 = false;
  bool has_compiled_child : 1 = false;  // It waits while a child that is not Python computes.
  profile::ProcessId process = 0;
  profile::ThreadId main_thread = 0;  // In the main lane, the thread that the state is of.
  SiteId site = 0;
  std::uint32_t call = 0;     // For InCall: the index in `RankTimeline::calls`.
  std::uint32_t changes = 0;  // A bit for each of the report's code changes that its stack has.
  profile::StackId node = profile::kEmptyStack;  // In the tree of hotspots, if that shows it.
  LineId line = 0;                               // The run fills this in.

  [[nodiscard]] bool is_in_call() const { return kind == Kind::InCall; }
  [[nodiscard]] bool uses_queue() const { return wait == Wait::Item || wait == Wait::Room; }
  [[nodiscard]] bool is_work() const { return kind == Kind::Busy && !is_startup(resource); }
  [[nodiscard]] bool awaits_stage() const {
    return wait == Wait::Item || wait == Wait::Room || wait == Wait::Batch || wait == Wait::Child;
  }
  [[nodiscard]] bool is_at_place_of(const State& other) const {
    return kind == other.kind && site == other.site && call == other.call;
  }
  bool operator==(const State&) const = default;
};

using LaneId = std::uint32_t;  // A place among the lanes of a run.

// One thread through time.
struct Lane {
  // A thread that awaits no lane has one of these in place of a lane.
  static constexpr LaneId kNobody = (1U << 30) - 1;
  static constexpr LaneId kCore = kNobody - 1;  // Its call could go on if a rank had a core.

  struct Moment {
    std::uint32_t state : 30 = 0;
    bool begins_call : 1 = false;   // The thread has begun an MPI call since the cell before.
    bool in_long_task : 1 = false;  // Its pool runs out of other tasks long before this one ends.
    LaneId awaited : 30 = kNobody;
    bool is_inferred : 1 = false;
    bool is_passed_on : 1 = false;  // The rank that its call needs waits for `awaited` itself.
  };

  Cell first = 0;
  std::vector<Moment> moments;
  const State* states = nullptr;            // Those of its timeline.
  std::optional<profile::ThreadId> thread;  // The main lane passes from one thread to another.
  bool has_user_code = false;
  bool is_in_pool = false;  // It takes whichever task is next.

  // The run fills in the rest.
  std::uint32_t recording = 0;   // A place in `Run::recordings`.
  Cell finished_at = INT64_MAX;  // From here on, the lane only stands for an idle core.
  bool is_detached = false;      // Nothing shows that the program needs what it does.
  bool is_awaited = false;       // By any lane, at any time.
  bool has_own_work = false;     // It does more than collect what it waits for.

  // By line: the cells in which it does something of its own, after start-up.
  std::map<LineId, double> work;

  [[nodiscard]] Cell end() const { return first + std::ssize(moments); }
  [[nodiscard]] bool has(Cell cell) const { return cell >= first && cell < end(); }
  [[nodiscard]] bool is_worker() const { return has_user_code || is_in_pool; }
  [[nodiscard]] Moment moment(Cell cell) const {
    return has(cell) ? moments[cell - first] : Moment();
  }
  [[nodiscard]] const State& at(Cell cell) const { return states[moment(cell).state]; }
  [[nodiscard]] bool begins_call(Cell cell) const { return moment(cell).begins_call; }
};

inline bool is_lane(LaneId awaited) { return awaited < Lane::kCore; }

struct RankTimeline {
  static constexpr State kUnseen{};

  std::vector<State> states{kUnseen};
  // The first is the main thread's. It also stands for any other thread's MPI calls.
  std::vector<Lane> lanes{Lane{}};
  std::vector<profile::MpiCall> calls;  // Without tags and sizes.
  std::vector<bool> joining_calls;      // For each call: see `joins_ranks`.
  // The functions of the user's that have a wait beneath them, by file and name.
  std::vector<std::pair<std::string, std::string>> drivers;
  CallTree* tree = nullptr;  // The one that has the nodes of its states.
  profile::Micros step{1};
  // Whether most MPI calls of its job last beyond the next cell, so that steps can be told apart.
  bool resolves_steps = false;
  double cells_in_calls = 0;
  bool has_layer = false;  // If so, `begins_call` is set after every call, however short.

  [[nodiscard]] const Lane& main() const { return lanes.front(); }
  // Keeps every other cell.
  void double_step();
};

}  // namespace pysample::analysis
