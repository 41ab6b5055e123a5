#include "pysample/analysis/live.hpp"

#include <deque>
#include <utility>

#include "pysample/profile/resident_memory.hpp"
#include "summary/final_wait_tracker.hpp"

namespace pysample::analysis {
namespace {

using profile::Counter;

// Rates are averaged over about this many seconds, which is 200 ticks at the default rate.
constexpr double kWindowSeconds = 2;
// Rates are divided by at least this many seconds. A shorter window, as at the very start, would
// turn one reading into an absurd rate.
constexpr double kShortestWindowSeconds = 0.1;
// This covers all the ticks of `dump`.
constexpr double kOldestWholeSeconds = 0.15;
// The signature and the format version, which the writer hands over before the header.
constexpr std::size_t kOpeningBytes = 20;

}  // namespace

class RecentActivity final : public Accumulator {
 public:
  explicit RecentActivity(Scan& scan) : scan_(scan) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    latest_ = profile::in_seconds(time);
    if (!tick.gpu_readings.empty()) gpus.clear();
    for (const profile::GpuReading& reading : tick.gpu_readings)
      gpus.emplace_back().add(reading, 1);
    if (tick.samples.empty()) return;
    spent_[scan_.lead().activity] += profile::in_seconds(tick.weight);
    site_ = scan_.lead().traits.site;
    final_wait_.add_tick(tick, scan_.lead(), false);
    last_samples.clear();
    for (const profile::Sample& sample : tick.samples) last_samples.push_back(without_gap(sample));
    if (totals_.empty()) note_totals();
  }

  // Notes the totals as of the latest tick, and drops those that have left the window.
  void note_totals() {
    if (last_samples.empty() || (!totals_.empty() && totals_.back().time == latest_)) return;
    profile::Usage& usage = totals_.emplace_back(Totals{latest_, spent_}).usage;
    usage[Counter::HasExited] = 1;
    for (const profile::Resources& process : scan_.reader().resources()) {
      usage.add_totals(process.usage);
      if (process.usage[Counter::HasExited] == 0) usage[Counter::HasExited] = 0;
    }
    while (totals_.size() > 2 && latest_ - totals_[1].time > kWindowSeconds) totals_.pop_front();
  }

  [[nodiscard]] LiveRecording::Rates rates() const {
    const Totals& then = totals_.front();
    const Totals& now = totals_.back();
    const double seconds = std::max(now.time - then.time, kShortestWindowSeconds);
    const auto rate = [&](Counter counter) {
      return (now.usage(counter) - then.usage(counter)) / seconds;
    };
    LiveRecording::Rates rates{
        .cpu = (now.usage.cpu_seconds() - then.usage.cpu_seconds()) / seconds,
        .resident_bytes = profile::resident_bytes(scan_.reader().resources()),
        .bytes_read = rate(Counter::BytesRead),
        .bytes_written = rate(Counter::BytesWritten),
        .site = scan_.classifier().sites()[site_],
        .has_exited = now.usage[Counter::HasExited] != 0};
    std::ranges::transform(now.spent.seconds, then.spent.seconds, rates.time.seconds.begin(),
                           std::minus());
    return rates;
  }

  [[nodiscard]] double seconds_in_place() const { return final_wait_.present().seconds; }
  [[nodiscard]] double arrival() const { return latest_ - seconds_in_place(); }

  std::vector<profile::Sample> last_samples;
  std::vector<GpuSummary> gpus;

 private:
  // These totals count from the start of the recording.
  struct Totals {
    double time = 0;
    Split spent;
    profile::Usage usage;
  };

  struct WholeSample {
    profile::Sample sample;
    double time = 0;
  };

  [[nodiscard]] profile::FrameId innermost_python_frame(profile::StackId stack) const {
    const profile::Stacks& stacks = scan_.reader().stacks();
    while (stack != profile::kEmptyStack &&
           stacks.frames[stacks.nodes[stack].frame].kind != profile::FrameKind::Python)
      stack = stacks.nodes[stack].parent;
    return stacks.nodes[stack].frame;
  }

  // A single stack is shown for each thread, so a gap in it would hide what the thread does. A
  // whole sample of the same line, from a moment earlier, is as true a picture.
  profile::Sample without_gap(const profile::Sample& sample) {
    if (sample.thread >= wholes_.size()) wholes_.resize(sample.thread + 1);
    WholeSample& whole = wholes_[sample.thread];
    if (!scan_.classifier().traits(sample.stack).ends_in_gap) whole = {sample, latest_};
    const bool is_as_good =
        whole.sample.stack != profile::kEmptyStack && latest_ - whole.time < kOldestWholeSeconds &&
        innermost_python_frame(whole.sample.stack) == innermost_python_frame(sample.stack);
    return is_as_good ? whole.sample : sample;
  }

  Scan& scan_;
  std::vector<WholeSample> wholes_;  // By thread.
  FinalWaitTracker final_wait_{scan_.classifier()};
  double latest_ = 0;
  SiteId site_ = 0;
  Split spent_;
  std::deque<Totals> totals_;
};

void LiveRecording::append(std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  incoming_ += bytes;
}

bool LiveRecording::update() {
  {
    const std::scoped_lock lock(mutex_);
    if (!reader_ && incoming_.size() <= kOpeningBytes) return false;
    input_.str(std::exchange(incoming_, {}));
    input_.clear();
  }
  if (!reader_) {
    reader_ = std::make_unique<profile::RecordingReader>(input_);
    scan_ = std::make_unique<Scan>(*reader_, Context{reader_->header().start}, view_);
    tally_ = &scan_->add(std::make_unique<StackTally>(*scan_, nullptr));
    recent_ = &scan_->add(std::make_unique<RecentActivity>(*scan_));
  }
  scan_->read_available();
  recent_->note_totals();
  return !recent_->last_samples.empty();
}

std::vector<ProcessSnapshot> LiveRecording::snapshots() const {
  return take_snapshots(*reader_, scan_->classifier(), recent_->last_samples,
                        recent_->seconds_in_place(), SIZE_MAX, SIZE_MAX);
}
LiveRecording::Rates LiveRecording::rates() const { return recent_->rates(); }
double LiveRecording::arrival() const { return recent_->arrival(); }
const std::vector<GpuSummary>& LiveRecording::gpus() const { return recent_->gpus; }

}  // namespace pysample::analysis
