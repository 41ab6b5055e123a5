#include "step_tracker.hpp"

namespace pysample::analysis {
namespace {

constexpr std::size_t kSlowestSteps = 5;
// A step with fewer ticks than this has no length of its own that is worth telling.
constexpr double kTicksOfSlowStep = 3;
// A loop that takes less of a rank's time than this is not one of its main loops.
constexpr double kLeastShareOfLoop = 0.1;
// After an attach, the tasks before the first one that a tick has found were before the recording,
// unless they fit into this many ticks.
constexpr double kTicksOfUnseenTasks = 10;

class StepTracker final : public Accumulator {
 public:
  StepTracker(Scan& scan, RankSummary& summary) : scan_(scan), summary_(summary) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    for (const profile::Position& position : tick.positions) move(position);
    const double seconds = profile::in_seconds(tick.weight);
    const double interval =
        profile::in_seconds(reader_.header().interval) * static_cast<double>(tick.count);
    for (Followed* followed : open_) {
      const auto sample =
          std::ranges::find(tick.samples, followed->thread, &profile::Sample::thread);
      if (sample == tick.samples.end()) continue;
      followed->counter.add(profile::in_seconds(time) - seconds, seconds, interval);
      if (followed->is_task) continue;
      const SiteId site = scan_.is_main_thread(sample->thread)
                              ? scan_.lead().traits.site
                              : scan_.classifier().traits(*sample).site;
      if (site >= followed->in_loop.size()) followed->in_loop.resize(site + 1);
      followed->in_loop[site] += seconds;
      if (followed->in_step.empty() || followed->in_step.back().first != site)
        followed->in_step.emplace_back(site, 0);
      followed->in_step.back().second += seconds;
    }
    interval_ = interval;
    has_had_tick_ = has_had_tick_ || !tick.samples.empty();
  }

  void finish() override {
    std::map<std::string, std::vector<Pace>> tasks;
    const bool was_launched = reader_.ending() && reader_.ending()->exit;
    for (auto& [key, followed] : followed_) {
      leave_step(followed);
      followed.counter.end();
      const profile::Frame& frame = reader_.stacks().frames[key.second];
      Pace pace = followed.counter.pace();
      // A program that pysample has launched has made no step before its recording.
      if (was_launched && !scan_.view().from) pace.count += followed.steps_before_ticks;
      if (followed.is_task) {
        const double unseen = static_cast<double>(followed.first_step - 1) * pace.median;
        if (!scan_.view().from && (was_launched || unseen < kTicksOfUnseenTasks * interval_))
          pace.count += followed.first_step - 1;
        tasks[frame.name].push_back(pace);
      } else if (followed.is_counted && pace.count > 1 && is_user_code(frame, scan_.view().own) &&
                 pace.seconds >= kLeastShareOfLoop * summary_.time.total()) {
        summary_.loops.push_back({{frame.name, frame.file, frame.line},
                                  pace,
                                  slowest_of(followed, pace),
                                  followed.counter.curve()});
      }
    }
    for (const auto& [name, paces] : tasks) summary_.task_paces[name] = combined(paces);
  }

 private:
  using SiteSeconds = std::vector<std::pair<SiteId, double>>;
  struct Followed {
    profile::ThreadId thread = 0;
    bool is_task = false;
    bool is_counted = true;
    std::uint64_t first_step = 0, steps_before_ticks = 0;
    StepCounter counter;
    SiteSeconds in_step;
    std::vector<double> in_loop;                           // Seconds by site.
    std::vector<std::pair<Stretch, SiteSeconds>> slowest;  // The longest first.
  };

  void move(const profile::Position& position) {
    Followed& followed = followed_[{position.thread, position.frame}];
    followed.thread = position.thread;
    followed.is_task = reader_.stacks().frames[position.frame].kind == profile::FrameKind::Task;
    leave_step(followed);
    std::erase(open_, &followed);
    if (position.step == 0) {
      followed.counter.end();
      followed.is_counted = followed.is_counted && !position.begins_run;
      return;
    }
    if (followed.first_step == 0) followed.first_step = position.step;
    if (position.begins_run && !has_had_tick_) followed.steps_before_ticks = position.step - 1;
    followed.counter.begin(position.step, position.begins_run,
                           position.begins_run && has_had_tick_);
    open_.push_back(&followed);
  }

  void leave_step(Followed& followed) const {
    const Stretch& step = followed.counter.present();
    auto& slowest = followed.slowest;
    const auto place = std::ranges::find_if(
        slowest, [&](const auto& other) { return other.first.seconds < step.seconds; });
    if (!followed.in_step.empty() && step.seconds >= kTicksOfSlowStep * interval_ &&
        place - slowest.begin() < std::ptrdiff_t{kSlowestSteps}) {
      slowest.insert(place, {step, followed.in_step});
      slowest.resize(std::min(slowest.size(), kSlowestSteps));
    }
    followed.in_step.clear();
  }

  [[nodiscard]] std::vector<SlowStep> slowest_of(const Followed& followed, const Pace& pace) const {
    std::vector<SlowStep> steps;
    for (const auto& [step, sites] : followed.slowest) {
      std::map<SiteId, double> beyond;
      for (const auto& [site, seconds] : sites)
        beyond.try_emplace(site, -followed.in_loop[site] / static_cast<double>(pace.count))
            .first->second += seconds;
      const SiteId site = std::ranges::max_element(beyond, {}, [](const auto& entry) {
                            return entry.second;
                          })->first;
      steps.push_back({step.first, std::max(0.0, step.start), step.seconds,
                       scan_.classifier().sites()[site], summary_.rank()});
    }
    return steps;
  }

  Scan& scan_;
  RankSummary& summary_;
  const profile::RecordingReader& reader_ = scan_.reader();
  std::map<std::pair<profile::ThreadId, profile::FrameId>, Followed> followed_;
  std::vector<Followed*> open_;
  double interval_ = 0;
  bool has_had_tick_ = false;
};

}  // namespace

std::unique_ptr<Accumulator> track_steps(Scan& scan, RankSummary& summary) {
  return std::make_unique<StepTracker>(scan, summary);
}

}  // namespace pysample::analysis
