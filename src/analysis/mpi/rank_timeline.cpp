#include "rank_timeline.hpp"

#include <unordered_map>

#include "call_rules.hpp"

namespace pysample::analysis {
namespace {

// The mean gap between ticks may be this long, since a step can only be doubled.
constexpr double kLongestGapInSteps = 1.4;

class RankFollower final : public Accumulator {
 public:
  RankFollower(Scan& scan, profile::Micros job_start, std::size_t max_cells, RankTimeline& timeline)
      : scan_(scan), job_start_(job_start), max_cells_(max_cells), timeline_(timeline) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    if (tick.samples.empty()) return;
    ++ticks_;
    counts_ += tick.count;
    if (tick.has_changes || state_ == 0) follow(scan_.lead());
    const profile::Micros end = time - job_start_;
    if (end < next_cell_time_) return;
    while (end / timeline_.step > static_cast<std::int64_t>(max_cells_)) timeline_.double_step();
    auto& cells = timeline_.cells;
    const auto cells_until = [&](profile::Micros moment) {
      return std::max<std::size_t>(cells.size(),
                                   std::max<std::int64_t>(moment / timeline_.step, 0));
    };
    cells.resize(cells_until(end - tick.weight));
    const std::size_t first = cells.size();
    cells.resize(cells_until(end), state_);
    if (first < cells.size() && std::exchange(has_new_call_, false))
      cells[first] |= RankTimeline::kNewCall;
    next_cell_time_ = timeline_.step * (std::ssize(cells) + 1);
  }

  void finish() override {
    timeline_.has_layer = scan_.reader().mpi_counts().has_value();
    // A cell is taken for one sample, so thinned ticks need longer cells.
    while (kLongestGapInSteps * static_cast<double>(timeline_.step / full_rate_step_ * ticks_) <
           static_cast<double>(counts_))
      timeline_.double_step();
    timeline_.cells.shrink_to_fit();
  }

 private:
  using State = RankTimeline::State;

  static State::Kind kind_of(const LeadSample& lead) {
    if (lead.is_in_call()) return State::Kind::InMpi;
    if (lead.activity == Activity::Startup || !lead.traits.has_python)
      return State::Kind::StartsOrEnds;
    return lead.activity == Activity::CpuWait ? State::Kind::WaitsForCpu : State::Kind::Works;
  }

  void follow(const LeadSample& lead) {
    has_new_call_ = has_new_call_ || (lead.sample.thread == last_.thread &&
                                      lead.sample.call_parity != last_.call_parity);
    last_ = lead.sample;
    State state{
        .kind = kind_of(lead), .moves_data = lead.traits.moves_data, .site = lead.traits.site};
    if (state.kind == State::Kind::InMpi) {
      state.call = call_of(lead);
      state.lacks_cpu = lead.sample.state == profile::ThreadState::WaitingForCpu;
    }
    const std::uint64_t key = std::uint64_t{state.site} << 32 | state.call << 5 |
                              static_cast<unsigned>(state.kind) << 2 | (state.lacks_cpu ? 2 : 0) |
                              (state.moves_data ? 1 : 0);
    const auto [entry, is_new] = state_ids_.try_emplace(key);
    // A rank with more states than a cell can name counts as unseen while it is in a further one.
    if (is_new && timeline_.states.size() < RankTimeline::kNewCall) {
      entry->second = static_cast<RankTimeline::StateId>(timeline_.states.size());
      timeline_.states.push_back(state);
    }
    state_ = entry->second;
  }

  std::uint32_t call_of(const LeadSample& lead) {
    const std::uint64_t key = std::uint64_t{lead.traits.site} << 32 | lead.sample.attributes;
    if (const auto known = call_ids_.find(key); known != call_ids_.end()) return known->second;
    profile::MpiCall call =
        with_function(profile::mpi_call_of(scan_.reader().attributes()[lead.sample.attributes]),
                      scan_.classifier().sites()[lead.traits.site].call);
    call.tag.reset();
    call.bytes.reset();
    const auto [entry, is_new] = distinct_calls_.try_emplace(
        to_attributes(call), static_cast<std::uint32_t>(timeline_.calls.size()));
    if (is_new) timeline_.calls.push_back(std::move(call));
    return call_ids_[key] = entry->second;
  }

  Scan& scan_;
  profile::Micros job_start_;
  std::size_t max_cells_;
  RankTimeline& timeline_;
  const profile::Micros full_rate_step_ = timeline_.step;
  std::uint64_t ticks_ = 0, counts_ = 0;
  std::unordered_map<std::uint64_t, RankTimeline::StateId> state_ids_;
  std::unordered_map<std::uint64_t, std::uint32_t> call_ids_;  // By site and attributes.
  std::map<profile::Attributes, std::uint32_t> distinct_calls_;
  profile::Sample last_;
  RankTimeline::StateId state_ = 0;
  bool has_new_call_ = false;
  profile::Micros next_cell_time_{};
};

}  // namespace

void RankTimeline::double_step() {
  for (std::size_t cell = 0; cell < cells.size() / 2; ++cell) {
    const bool is_new = begins_call(2 * cell) || state_id(2 * cell) != state_id(2 * cell + 1);
    cells[cell] = cells[2 * cell + 1] | (is_new ? kNewCall : 0);
  }
  cells.resize(cells.size() / 2);
  step *= 2;
}

std::unique_ptr<Accumulator> follow_rank(Scan& scan, profile::Micros job_start,
                                         std::size_t max_cells, RankTimeline& timeline) {
  return std::make_unique<RankFollower>(scan, job_start, max_cells, timeline);
}

}  // namespace pysample::analysis
