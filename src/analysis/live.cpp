#include "pysample/analysis/live.hpp"

#include <utility>

namespace pysample::analysis {
namespace {

using profile::Counter;

constexpr double kWindowSeconds = 2;
constexpr std::size_t kOpeningBytes = 20;

}  // namespace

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
    classifier_ = std::make_unique<Classifier>(reader_->stacks());
    forget();
  }
  std::optional<double> latest;
  while (const auto tick = reader_->next()) {
    latest = profile::in_seconds(tick->time);
    if (!tick->gpu_readings.empty()) gpus_.clear();
    for (const profile::GpuReading& reading : tick->gpu_readings)
      gpus_.emplace_back().add(reading, 1);
    if (tick->samples.empty()) continue;
    const Lead lead = MainThreads(*reader_).lead_of(*tick, *classifier_);
    spent_[lead.activity] += profile::in_seconds(tick->weight);
    site_ = lead.traits.site;
    tally_->add(*tick);
    last_.assign(tick->samples.begin(), tick->samples.end());
    if (moments_.empty()) add_moment(*latest);
  }
  if (latest && !last_.empty()) add_moment(*latest);
  return !last_.empty();
}

void LiveRecording::add_moment(double time) {
  Moment& moment = moments_.emplace_back(Moment{time, spent_});
  moment.usage[Counter::HasExited] = 1;
  for (const profile::Resources& process : reader_->resources()) {
    for (std::size_t i = 0; i < profile::kFirstLevel; ++i)
      moment.usage.values[i] += process.usage.values[i];
    if (process.usage(Counter::HasExited) != 0) continue;
    moment.usage[Counter::HasExited] = 0;
    moment.usage[Counter::ResidentKiB] +=
        static_cast<std::uint64_t>(process.usage(Counter::ResidentKiB));
  }
  while (moments_.size() > 2 && time - moments_[1].time > kWindowSeconds) moments_.pop_front();
}

LiveRecording::Rates LiveRecording::rates() const {
  const Moment& then = moments_.front();
  const Moment& now = moments_.back();
  const double seconds = std::max(now.time - then.time, 0.1);
  Rates rates{
      .cpu = (now.usage.cpu_seconds() - then.usage.cpu_seconds()) / seconds,
      .resident_bytes = now.usage.bytes(Counter::ResidentKiB),
      .bytes_read = (now.usage(Counter::BytesRead) - then.usage(Counter::BytesRead)) / seconds,
      .bytes_written =
          (now.usage(Counter::BytesWritten) - then.usage(Counter::BytesWritten)) / seconds,
      .site = classifier_->sites()[site_],
      .has_exited = now.usage(Counter::HasExited) != 0};
  std::ranges::transform(now.spent.seconds, then.spent.seconds, rates.time.seconds.begin(),
                         std::minus());
  return rates;
}

}  // namespace pysample::analysis
