#include "thread_follower.hpp"

#include <set>
#include <unordered_map>

#include "mpi/call_rules.hpp"
#include "stack_marks.hpp"

namespace pysample::analysis {
namespace {

using profile::Sample;
using profile::ThreadState;

// A step can only be doubled, so the ticks may be this many steps apart on average.
constexpr double kLongestGapInSteps = 1.4;

Resource resource_of(const Sample& sample, const StackTraits& traits, Activity activity) {
  const bool sleeps = sample.state == ThreadState::Sleeping;
  switch (activity) {
    case Activity::Startup:
      return sample.state == ThreadState::WaitingForCpu ? Resource::Setup : Resource::Startup;
    case Activity::Mpi:
      return traits.has_python ? Resource::Transfer : Resource::Setup;
    case Activity::Gpu:
      return traits.in_mpi ? Resource::Transfer : Resource::Gpu;
    default:
      break;
  }
  if (!traits.has_python) return Resource::Setup;
  if (activity == Activity::CpuWait) return Resource::Core;
  if (activity == Activity::Gil) return Resource::Work;
  if (sleeps && traits.wait == Wait::Events) return Resource::Events;
  if (sleeps && traits.in_loop_callback && traits.has_user_code) return Resource::BlockedLoop;
  if (activity == Activity::Io)
    return sleeps && !traits.in_io_library && !traits.in_file_upkeep ? Resource::OtherEnd
                                                                     : Resource::Io;
  if (activity == Activity::Sleep && traits.wait == Wait::Child) return Resource::Child;
  // A wait for an event that has a timeout is a common way to write a timer.
  const bool is_timed = traits.wait == Wait::Signal && !sample.waits_for_ever;
  if (activity == Activity::Sleep)
    return traits.sleeps_on_purpose() || is_timed ? Resource::Timer : Resource::UnknownSleep;
  return traits.pickles ? Resource::Pickling : Resource::Work;
}

struct StateHash {
  std::size_t operator()(const State& state) const {
    return pair_key(state.site + state.call * 31, state.node) + static_cast<int>(state.resource) +
           kResourceCount * static_cast<std::size_t>(state.sign);
  }
};

class ThreadFollower final : public Accumulator {
 public:
  ThreadFollower(Scan& scan, const HotspotTally* hotspots, std::span<const CodeChange> changes,
                 std::size_t max_cells, RankTimeline& timeline)
      : scan_(scan),
        hotspots_(hotspots),
        changes_(changes),
        max_cells_(max_cells),
        timeline_(timeline) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    if (tick.samples.empty()) return;
    ++ticks_;
    counts_ += tick.count;
    const bool had_child = std::exchange(has_child_, scan_.lead().is_compiled_child);
    if (tick.has_changes || had_child || has_child_ || present_.empty()) follow(tick);
    if (time < next_cell_time_) return;
    while (cells_after(time, tick.weight) > max_cells_) double_step();
    const Cell from = std::max<Cell>((time - tick.weight) / timeline_.step, 0);
    const Cell end = time / timeline_.step;
    for (const auto& [index, state] : present_) {
      Lane& lane = timeline_.lanes[index];
      if (lane.moments.empty()) lane.first = from;
      if (end <= lane.end()) continue;
      cells_ += end - lane.end();
      if (from > lane.end()) lane.moments.resize(from - lane.first);
      lane.moments.push_back({state, index == 0 && std::exchange(has_new_call_, false)});
      if (end > lane.end()) lane.moments.resize(end - lane.first, {state});
    }
    next_cell_time_ = timeline_.step * (end + 1);
  }

  void finish() override {
    timeline_.has_layer = reader_.mpi_counts().has_value();
    // A cell is taken for one sample, so thinned ticks need longer cells.
    while (kLongestGapInSteps * static_cast<double>(timeline_.step / full_rate_step_ * ticks_) <
           static_cast<double>(counts_))
      timeline_.double_step();
    for (Lane& lane : timeline_.lanes) lane.moments.shrink_to_fit();
    merge_states();
    std::ranges::transform(timeline_.calls, std::back_inserter(timeline_.joining_calls),
                           joins_ranks);
    timeline_.drivers.assign(drivers_.begin(), drivers_.end());
  }

 private:
  struct Followed {
    std::uint32_t lane = 0;  // 0 until the thread has a lane.
    Sample sample;           // The next two say what `state` was worked out from.
    SiteId main_site = 0;
    std::uint32_t state = 0;
  };

  // An upper bound of the number of cells once the present tick has been added.
  [[nodiscard]] std::size_t cells_after(profile::Micros time, profile::Micros weight) const {
    const Lane& main = timeline_.main();
    const Cell gap =
        main.moments.empty() ? weight / timeline_.step : time / timeline_.step - main.end();
    return cells_ + std::max<Cell>(gap - 1, 0) * present_.size();
  }

  // Many shapes end in one node, and a short table of states makes each later pass quick.
  void merge_states() {
    std::vector<State> states = std::exchange(timeline_.states, {});
    state_ids_.clear();
    std::vector<std::uint32_t> merged;
    for (State& state : states) {
      if (state.node != profile::kEmptyStack) state.node = hotspots_->node_of(state.node - 1);
      merged.push_back(id_of(state));
    }
    for (Lane& lane : timeline_.lanes) {
      for (Lane::Moment& moment : lane.moments) moment.state = merged[moment.state];
    }
  }

  void double_step() {
    timeline_.double_step();
    cells_ /= 2;
  }

  void follow(const profile::Tick& tick) {
    const LeadSample& lead = scan_.lead();
    library_threads_.clear();
    for (const Sample& sample : tick.samples) {
      if (sample.state > ThreadState::WaitingForCpu || scan_.is_main_thread(sample.thread))
        continue;
      const StackTraits& traits = classifier_.traits(sample.stack);
      if (!traits.has_python && !traits.spins() && !traits.in_mpi)
        library_threads_.push_back(&sample);
    }
    present_.assign(1, {0, 0});
    for (const Sample& sample : tick.samples) {
      if (scan_.is_main_thread(sample.thread)) {
        present_.front().second = follow_main(sample, lead);
      } else if (classifier_.traits(sample.stack).has_python) {
        follow_other(sample, lead.main_traits.site);
      }
    }
    if (present_.front().second == 0) present_.front().second = follow_main(lead.sample, lead);
  }

  std::uint32_t follow_main(const Sample& main, const LeadSample& lead) {
    const bool is_call = lead.is_in_call();
    const Sample& sample = is_call ? lead.sample : main;
    const StackTraits& traits =
        sample.thread == lead.sample.thread && is_call ? lead.traits : lead.main_traits;
    has_new_call_ =
        has_new_call_ || (sample.thread == last_.thread && sample.call_parity != last_.call_parity);
    last_ = sample;
    State state = state_of(sample, traits);
    state.main_thread = sample.thread;
    if (is_call) {
      state.kind = State::Kind::InCall;
      state.call = call_of(sample, traits);
      // A thread that only polls for the main thread has none of the user's frames.
      if (sample.thread != main.thread) state.changes |= changes_in(main.stack);
    } else if (lead.is_compiled_child && state.resource != Resource::Timer) {
      state.has_compiled_child = true;
      if (state.resource != Resource::BlockedLoop) state.resource = Resource::Work;
    } else if (state.resource == Resource::UnknownSleep && state.wait == Wait::None) {
      // A main thread that sleeps for an unknown reason most likely waits for those that work.
      state.kind = State::Kind::Waits;
    }
    if (state.kind == State::Kind::InCall || state.kind == State::Kind::Waits)
      note_drivers(sample.stack);
    // A shape mostly comes with one state, which saves the search.
    if (state.node >= state_by_shape_.size()) state_by_shape_.resize(state.node + 1);
    std::uint32_t& id = state_by_shape_[state.node];
    if (timeline_.states[id] != state) id = id_of(state);
    return id;
  }

  void follow_other(const Sample& sample, SiteId main_site) {
    if (sample.thread >= followed_.size()) followed_.resize(sample.thread + 1);
    Followed& followed = followed_[sample.thread];
    if (followed.state == 0 || followed.sample != sample || followed.main_site != main_site ||
        !library_threads_.empty()) {
      const StackTraits traits = classifier_.traits(sample);
      State state = state_of(sample, traits);
      const bool is_worker = traits.has_user_code || traits.in_pool_worker;
      const bool does_nothing =
          sample.state == ThreadState::Sleeping && !state.is_runnable && !traits.in_io_library;
      if (traits.in_mpi || (!is_worker && does_nothing)) state.kind = State::Kind::Idle;
      if (state.kind == State::Kind::Waits) note_drivers(sample.stack);
      // A library's work counts for the line of the user's that it is done for.
      if (!traits.has_user_code && main_site != 0) state.site = main_site;
      if (followed.lane == 0 && (is_worker || state.kind != State::Kind::Idle)) {
        followed.lane = static_cast<std::uint32_t>(timeline_.lanes.size());
        timeline_.lanes.emplace_back().thread = sample.thread;
      }
      if (followed.lane != 0) {
        timeline_.lanes[followed.lane].has_user_code |= traits.has_user_code;
        timeline_.lanes[followed.lane].is_in_pool |= traits.in_pool_worker;
      }
      followed = {followed.lane, sample, main_site, id_of(state)};
    }
    if (followed.lane != 0) present_.emplace_back(followed.lane, followed.state);
  }

  State state_of(const Sample& sample, const StackTraits& traits) {
    const Activity activity = activity_of(sample, traits);
    State state{.kind = State::Kind::Busy,
                .resource = resource_of(sample, traits, activity),
                .sign = scan_.signs().sign_of(sample),
                .is_runnable = sample.state <= ThreadState::WaitingForCpu,
                .lacks_core = sample.state == ThreadState::WaitingForCpu,
                .holds_gil = sample.holds_gil,
                .moves_data = traits.moves_data,
                .in_loop_callback = traits.in_loop_callback,
                .process = reader_.threads()[sample.thread].process,
                .site = traits.site,
                .changes = changes_in(sample.stack),
                .node = shape_of(sample)};
    // A file library's compression needs a CPU, and would take as long with any disk.
    if (state.resource == Resource::Io &&
        (state.sign == Sign::Compression || state.sign == Sign::Decompression))
      state.resource = Resource::Work;
    if (activity == Activity::Gil) state.kind = State::Kind::WaitsForGil;
    if (activity != Activity::Sleep || traits.sleeps_on_purpose()) return state;
    const bool may_await_library =
        !traits.in_timer && (traits.wait == Wait::None || traits.wait == Wait::Signal);
    if (const Sample* worker = may_await_library ? busiest_library_thread(sample) : nullptr) {
      state.is_runnable = true;
      state.lacks_core = worker->state == ThreadState::WaitingForCpu;
      state.resource = state.lacks_core ? Resource::Core : Resource::Work;
      if (state.node == profile::kEmptyStack) state.node = shape_of(*worker);
    } else if (traits.wait != Wait::None) {
      state.kind = State::Kind::Waits;
      state.wait = traits.wait;
    }
    return state;
  }

  // A thread without Python frames that works in the process of `waiter`, or null.
  [[nodiscard]] const Sample* busiest_library_thread(const Sample& waiter) const {
    const Sample* busiest = nullptr;
    for (const Sample* sample : library_threads_) {
      if (reader_.threads()[sample->thread].process == reader_.threads()[waiter.thread].process &&
          (busiest == nullptr || sample->state < busiest->state))
        busiest = sample;
    }
    return busiest;
  }

  // Until the scan ends, a state has its shape plus 1 in place of its node.
  [[nodiscard]] profile::StackId shape_of(const Sample& sample) const {
    const auto shape =
        hotspots_ != nullptr ? hotspots_->shaper().shape_of(sample.thread) : std::nullopt;
    return shape ? *shape + 1 : profile::kEmptyStack;
  }

  std::uint32_t changes_in(profile::StackId stack) {
    return changes_.empty() ? 0 : change_marks_.of(reader_.stacks(), stack);
  }

  [[nodiscard]] std::uint32_t changes_that_name(const profile::Frame& frame) const {
    std::uint32_t bits = 0;
    for (std::size_t index = 0; index < changes_.size(); ++index)
      bits |= changes_[index].names(frame) ? 1U << index : 0;
    return bits;
  }

  void note_drivers(profile::StackId stack) {
    const profile::Stacks& stacks = reader_.stacks();
    if (stack >= is_above_wait_.size()) is_above_wait_.resize(stacks.nodes.size());
    for (; stack != profile::kEmptyStack && !is_above_wait_[stack];
         stack = stacks.nodes[stack].parent) {
      is_above_wait_[stack] = true;
      const profile::Frame& frame = stacks.frames[stacks.nodes[stack].frame];
      if (is_user_code(frame, scan_.view().own)) drivers_.emplace(frame.file, frame.name);
    }
  }

  std::uint32_t id_of(const State& state) {
    const auto [entry, is_new] = state_ids_.try_emplace(state, timeline_.states.size());
    if (is_new) timeline_.states.push_back(state);
    return entry->second;
  }

  std::uint32_t call_of(const Sample& sample, const StackTraits& traits) {
    const std::uint64_t key = pair_key(traits.site, sample.attributes);
    if (key == latest_call_.first) return latest_call_.second;
    if (const auto known = call_ids_.find(key); known != call_ids_.end())
      return (latest_call_ = *known).second;
    profile::MpiCall call =
        with_function(profile::mpi_call_of(reader_.attributes()[sample.attributes]),
                      classifier_.sites()[traits.site].call);
    call.tag.reset();
    call.bytes.reset();
    const auto [entry, is_new] = distinct_calls_.try_emplace(
        to_attributes(call), static_cast<std::uint32_t>(timeline_.calls.size()));
    if (is_new) timeline_.calls.push_back(std::move(call));
    return call_ids_[key] = entry->second;
  }

  Scan& scan_;
  const profile::RecordingReader& reader_ = scan_.reader();
  Classifier& classifier_ = scan_.classifier();
  const HotspotTally* hotspots_;
  std::span<const CodeChange> changes_;
  std::size_t max_cells_;
  RankTimeline& timeline_;
  const profile::Micros full_rate_step_ = timeline_.step;
  std::uint64_t ticks_ = 0, counts_ = 0;
  std::size_t cells_ = 0;
  profile::Micros next_cell_time_{};

  std::unordered_map<State, std::uint32_t, StateHash> state_ids_;
  std::unordered_map<std::uint64_t, std::uint32_t> call_ids_;           // By site and attributes.
  std::pair<std::uint64_t, std::uint32_t> latest_call_{UINT64_MAX, 0};  // An entry of that.
  std::map<profile::Attributes, std::uint32_t> distinct_calls_;
  std::vector<std::uint32_t> state_by_shape_;
  StackMarks change_marks_{[this](const auto& frame) { return changes_that_name(frame); }};
  std::vector<bool> is_above_wait_;  // By stack.
  std::set<std::pair<std::string, std::string>> drivers_;

  // The members below describe the latest tick.
  std::vector<Followed> followed_;                                // By thread.
  std::vector<std::pair<std::uint32_t, std::uint32_t>> present_;  // Lanes and their states.
  std::vector<const Sample*> library_threads_;                    // Only those that work.
  Sample last_;                                                   // That of the main lane.
  bool has_new_call_ = false, has_child_ = false;
};

}  // namespace

std::unique_ptr<Accumulator> follow_threads(Scan& scan, const HotspotTally* hotspots,
                                            std::span<const CodeChange> changes,
                                            std::size_t max_cells, RankTimeline& timeline) {
  return std::make_unique<ThreadFollower>(scan, hotspots, changes, max_cells, timeline);
}

}  // namespace pysample::analysis
