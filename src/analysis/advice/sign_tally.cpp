#include "sign_tally.hpp"

namespace pysample::analysis {

void SignTally::add_tick(const profile::Tick& tick, profile::Micros /*time*/) {
  for (const profile::Sample& sample : tick.samples) {
    const Sign sign = scan_.signs().sign_of(sample);
    if (sign > Sign::Interpreting ||
        (sign == Sign::Interpreting && scan_.signs().driver_of(sample.stack) != 0))
      add(sample, sign, profile::in_seconds(tick.weight));
  }
}

void SignTally::add(const profile::Sample& sample, Sign sign, double seconds) {
  const SiteId site = scan_.classifier().traits(sample.stack).site;
  if (site >= by_site_.size()) by_site_.resize(site + 1);
  if (by_site_[site] == nullptr) {
    const Site& place = scan_.classifier().sites()[site];
    by_site_[site] = &result_[{place.file, place.line}];
  }
  LineSigns& line = *by_site_[site];
  LineSigns::Seen& seen = line.signs[sign];
  seen.seconds += seconds;
  if (const SiteId driver = scan_.signs().driver_of(sample.stack); driver != 0 && !line.driver) {
    const Site& place = scan_.classifier().sites()[driver];
    line.driver = {place.file, place.line};
  }
  const profile::Operation* operation = scan_.signs().operation_of(sample);
  if (operation == nullptr) return;
  if (line.loop_line == 0) line.loop_line = operation->loop_line;
  seen.loops = std::max(seen.loops, operation->loops);
  seen.sizes[operation->size] += seconds;
  if (operation->call == 0 || sample.state != profile::ThreadState::Running) return;
  ++seen.samples_by_call[operation->call];
  std::uint32_t& latest = latest_calls_[{sample.thread, operation->line}];
  if (std::exchange(latest, operation->call) != operation->call) ++seen.calls;
}

void SignTally::finish() {
  Classifier& classifier = scan_.classifier();
  std::vector<SystemTime::OfStack> by_site(classifier.sites().size());
  const auto& by_stack = system_time_.by_stack();
  for (profile::StackId stack = 0; stack < by_stack.size() && !result_.empty(); ++stack) {
    if (by_stack[stack].running == 0) continue;
    SystemTime::OfStack& sum = by_site[classifier.traits(stack).site];
    sum.running += by_stack[stack].running;
    sum.faulting += by_stack[stack].faulting;
  }
  for (SiteId id = 0; id < by_site.size(); ++id) {
    const Site& site = classifier.sites()[id];
    const auto line =
        by_site[id].running > 0 ? result_.find({site.file, site.line}) : result_.end();
    if (line == result_.end()) continue;
    line->second.running += by_site[id].running;
    if (line->second.signs.contains(Sign::LargeArrays))
      line->second.signs[Sign::PageFaults].seconds += by_site[id].faulting;
  }
}

}  // namespace pysample::analysis
