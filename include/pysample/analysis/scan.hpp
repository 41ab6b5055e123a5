// The one loop over the ticks of a recording. Whatever a command wants to know of a recording is an
// accumulator that this loop feeds, so that any number of them share one reading of the file.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "pysample/analysis/lead_sample.hpp"
#include "pysample/analysis/signs.hpp"
#include "pysample/analysis/system_time.hpp"
#include "pysample/analysis/view.hpp"
#include "pysample/profile/recording_reader.hpp"

namespace pysample::analysis {

// What sets one recording apart from the others that are read with it.
struct Context {
  profile::Micros origin{};  // The earliest start among them, since the Unix epoch.
  std::string label;         // Such as "rank 3".
};

// Sums up one aspect of a recording. All times that a scan passes count from the context's origin.
class Accumulator {
 public:
  virtual ~Accumulator() = default;

  // For each tick between the view's `from` and `to`. A tick may have no samples.
  virtual void add_tick(const profile::Tick& tick, profile::Micros time) = 0;
  // The reader's resources have changed, as of the tick at `time`. This is called outside the
  // view's time too, since a total means nothing without the reading before it.
  virtual void add_readings(profile::Micros /*time*/, bool /*is_in_view*/) {}
  virtual void finish() {}
};

class Scan {
 public:
  // The reader and the view must outlive the scan.
  Scan(profile::RecordingReader& reader, Context context, const View& view)
      : reader_(reader), context_(std::move(context)), view_(view) {}

  template <typename Kind>
  Kind& add(std::unique_ptr<Kind> accumulator) {
    Kind& added = *accumulator;
    accumulators_.push_back(std::move(accumulator));
    return added;
  }

  // Feeds the accumulators with the ticks that have come so far. A recording may still grow.
  void read_available();
  // Reads to the end, and finishes the accumulators in the order in which they were added.
  void run();

  // What follows is for the accumulators, which share the work of looking at each stack.
  [[nodiscard]] const profile::RecordingReader& reader() const { return reader_; }
  [[nodiscard]] const Context& context() const { return context_; }
  [[nodiscard]] const View& view() const { return view_; }
  Classifier& classifier() { return classifier_; }
  SignReader& signs() { return signs_; }
  // It covers the ticks after the first call of this.
  const SystemTime& system_time() {
    return system_time_ ? *system_time_ : system_time_.emplace(reader_, classifier_);
  }

  // Whether the view keeps the sample, apart from its choice of threads: a thread's last name is
  // known only at the end.
  bool keeps(const profile::Sample& sample) {
    if (sample.stack >= marks_.size()) mark_new_stacks();
    const StackMarks marks = marks_[sample.stack];
    return marks.in_chosen_task && marks.in_focus && view_.keeps(sample, marks.has_python);
  }
  // The lead sample of the present tick, chosen among the threads of all the recording's processes.
  const LeadSample& lead() {
    if (lead_.empty()) choose_lead();
    return lead_;
  }
  // Whether the thread is the main thread of the oldest process that is alive at the present tick.
  [[nodiscard]] bool is_main_thread(profile::ThreadId id) const {
    return threads_[id].tid == processes_[main_process_].pid;
  }

 private:
  struct StackMarks {
    bool has_python = false;
    bool in_chosen_task = false;
    bool in_focus = false;
  };

  void mark_new_stacks();
  [[nodiscard]] bool is_only_gap(profile::StackId stack) const;
  void choose_main_process();
  void choose_lead();
  void pass_readings();

  profile::RecordingReader& reader_;
  // The reader's own tables, which are needed too often to ask for them each time.
  const std::vector<profile::Thread>& threads_ = reader_.threads();
  const std::vector<profile::Process>& processes_ = reader_.processes();
  const profile::CompiledChildren& children_ = reader_.compiled_children();
  const Context context_;
  const View& view_;
  Classifier classifier_{reader_.stacks(), view_.own, &reader_.attributes()};
  SignReader signs_{reader_, classifier_};
  std::optional<SystemTime> system_time_;
  FocusMarks focus_{reader_.stacks(), view_};
  std::vector<StackMarks> marks_{{false, view_.tasks.empty(), view_.focus.empty()}};

  // The members below, but for the last, describe the latest tick.
  profile::ProcessId main_process_ = 0;
  profile::Micros time_ = reader_.header().start - context_.origin;
  bool is_in_view_ = !view_.from;
  std::span<const profile::Sample> samples_;
  StackTraits last_main_;
  LeadSample lead_;
  bool has_busy_child_ = false;

  std::vector<std::unique_ptr<Accumulator>> accumulators_;
};

}  // namespace pysample::analysis
