#include "timeline.hpp"

namespace pysample::analysis {

void RankTimeline::double_step() {
  for (Lane& lane : lanes) {
    std::vector<Lane::Moment> kept;
    kept.reserve(lane.moments.size() / 2 + 1);
    for (Cell cell = lane.first / 2; cell < lane.end() / 2; ++cell) {
      const Lane::Moment dropped = lane.moment(2 * cell);
      Lane::Moment& moment = kept.emplace_back(lane.moment(2 * cell + 1));
      const State& state = states[moment.state];
      moment.begins_call = moment.begins_call || dropped.begins_call ||
                           (state.is_in_call() && !state.is_at_place_of(states[dropped.state]));
    }
    lane.first /= 2;
    lane.moments = std::move(kept);
  }
  step *= 2;
}

}  // namespace pysample::analysis
