#include "pysample/analysis/scan.hpp"

#include <algorithm>
#include <utility>

namespace pysample::analysis {

void Scan::read_available() {
  const profile::Micros start = reader_.header().start - context_.origin;
  while (const auto tick = reader_.next()) {
    if (tick->follows_readings) pass_readings();
    time_ = start + tick->time;
    is_in_view_ = (!view_.from || time_ >= *view_.from) && (!view_.to || time_ < *view_.to);
    samples_ = tick->samples;
    if (tick->has_changes && processes_.size() > 1) choose_main_process();
    if (!tick->gpu_readings.empty()) classifier_.note_gpu();
    // The lead sample is kept while no sample changes, as in most ticks of a rank that waits.
    const bool had_busy_child = std::exchange(has_busy_child_, !children_.busiest.empty());
    if (tick->has_changes || had_busy_child != has_busy_child_) lead_ = {};
    if (system_time_) system_time_->add_tick(*tick);
    if (!is_in_view_) continue;
    for (const auto& accumulator : accumulators_) accumulator->add_tick(*tick, time_);
  }
}

void Scan::run() {
  read_available();
  // The last readings have no tick after them.
  pass_readings();
  for (const auto& accumulator : accumulators_) accumulator->finish();
}

void Scan::pass_readings() {
  if (system_time_) system_time_->take_readings();
  for (const auto& accumulator : accumulators_) accumulator->add_readings(time_, is_in_view_);
}

bool Scan::is_only_gap(profile::StackId stack) const {
  const profile::StackNode& node = reader_.stacks().nodes[stack];
  return stack != profile::kEmptyStack && node.parent == profile::kEmptyStack &&
         reader_.stacks().frames[node.frame].is_note();
}

void Scan::choose_main_process() {
  const auto process_of = [&](const profile::Sample& sample) {
    return threads_[sample.thread].process;
  };
  if (!samples_.empty()) main_process_ = process_of(std::ranges::min(samples_, {}, process_of));
}

void Scan::choose_lead() {
  for (const profile::Sample& sample : samples_) {
    const bool is_main = is_main_thread(sample.thread);
    // Idle threads without Python frames can be many, and are chosen only if there is no other
    // thread. So only the first of them needs to be offered.
    if (!is_main && sample.state == profile::ThreadState::Sleeping && !lead_.empty() &&
        !classifier_.traits(sample.stack).has_python)
      continue;
    StackTraits traits = classifier_.traits(sample);
    // MPI_Finalize has no Python frame above it, so a sample of it without native frames is empty.
    if (is_main && is_only_gap(sample.stack) && last_main_.in_mpi && !last_main_.has_python)
      traits = last_main_;
    if (is_main) last_main_ = traits;
    lead_.offer(sample, traits, is_main);
  }
  lead_.settle(has_busy_child_);
}

void Scan::mark_new_stacks() {
  const profile::Stacks& stacks = reader_.stacks();
  while (marks_.size() < stacks.nodes.size()) {
    const profile::StackNode& node = stacks.nodes[marks_.size()];
    const profile::Frame& frame = stacks.frames[node.frame];
    StackMarks marks = marks_[node.parent];
    // An MPI frame counts too, since a rank may wait in MPI_Finalize after Python has ended.
    if (frame.kind == profile::FrameKind::Python || frame.kind == profile::FrameKind::Mpi)
      marks.has_python = true;
    if (frame.kind == profile::FrameKind::Task && std::ranges::count(view_.tasks, frame.name) > 0)
      marks.in_chosen_task = true;
    marks.in_focus = focus_.includes(static_cast<profile::StackId>(marks_.size()));
    marks_.push_back(marks);
  }
}

}  // namespace pysample::analysis
