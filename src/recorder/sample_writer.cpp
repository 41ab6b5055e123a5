#include "sample_writer.hpp"

#include <algorithm>
#include <utility>

#include "pysample/profile/recording_error.hpp"

namespace pysample::recorder {

template <typename Action>
void SampleWriter::guarded(Recording& recording, Action action) {
  if (recording.is_closed) return;
  try {
    action(*recording.writer);
  } catch (const std::exception& error) {
    recording.is_closed = true;
    const bool names_file = dynamic_cast<const std::bad_alloc*>(&error) == nullptr &&
                            dynamic_cast<const profile::RecordingError*>(&error) == nullptr;
    on_notice_({Notice::Kind::WriteFailed, 0,
                (names_file ? "" : "the recording: ") + std::string(error.what())});
  }
}

void SampleWriter::open(RecordingId id, const OpenWriter& open_writer, Clock::time_point start) {
  Recording& recording =
      *(recordings_[id] = std::make_shared<Recording>(Recording{.start = start}));
  try {
    recording.writer = open_writer();
  } catch (const std::exception& error) {
    recording.is_closed = true;
    on_notice_({Notice::Kind::WriteFailed, 0, error.what()});
  }
}

void SampleWriter::add_processes_and_threads(const Batch& batch) {
  for (const auto& [target, recording_id] : batch.new_processes) {
    const auto& recording = recordings_.at(recording_id);
    Process& process =
        *(processes_[target.get()] = std::make_shared<Process>(Process{target, recording}));
    guarded(*recording, [&](auto& writer) {
      process.symbolizer.emplace(*process.target, binaries_, writer);
      process.id = writer.add_process(process.target->description);
    });
  }
  for (const Batch::NewThread& added : batch.new_threads) {
    Thread& thread = threads_[added.key] = {processes_.at(added.target)};
    guarded(*thread.process->recording, [&](auto& writer) {
      thread.sample.thread =
          writer.add_thread({thread.process->id, static_cast<std::uint64_t>(added.tid)});
      auto& ids = thread.process->thread_ids;
      ids.insert(std::ranges::upper_bound(ids, added.key, {}, &KeyedThread::key),
                 {added.key, thread.sample.thread});
    });
  }
  for (const auto& named : batch.thread_names) {
    const Thread& thread = threads_.at(named.first);
    guarded(*thread.process->recording,
            [&](auto& writer) { writer.rename_thread(thread.sample.thread, named.second); });
  }
}

// The result lacks the thread's id.
profile::Sample SampleWriter::sample_of(const Batch& batch, const Update& update) {
  profile::Sample sample{.state = update.state};
  if (update.kind != Update::Kind::Stack) return sample;
  const RawStack& stack = update.stack;
  Thread& thread = threads_.at(update.thread);
  Process& process = *thread.process;
  const bool is_same_call = thread.call_parity.note(stack.mpi_call_identity, update.tick);
  guarded(*process.recording, [&](auto& writer) {
    sample.stack = process.symbolizer->intern(batch, stack);
    if (!stack.operation.empty() && update.state <= profile::ThreadState::WaitingForCpu) {
      sample.attributes = process.operation_attributes.intern(
          thread.call_numbers.numbered(stack.operation), writer);
    }
    if (stack.mpi_call.count == 0) return;
    sample.attributes = process.mpi_attributes.intern(
        batch.mpi_calls[stack.mpi_call.start],
        is_same_call || update.state == profile::ThreadState::Sleeping, writer);
  });
  sample.holds_gil = stack.holds_gil;
  sample.waits_for_ever = stack.waits_for_ever;
  sample.call_parity = thread.call_parity.value();
  return sample;
}

void SampleWriter::add_progress(const Batch& batch, const Batch::Progress& progress) {
  Thread& thread = threads_.at(progress.thread);
  guarded(*thread.process->recording, [&](auto& writer) {
    std::vector<PositionTracker::Reading> readings;
    for (const auto& [function, line, step, run] :
         std::span(batch.loops).subspan(progress.loops.start, progress.loops.count))
      readings.push_back({thread.process->symbolizer->python_frame(function, line), step, run});
    for (const auto& [name, number] :
         std::span(batch.tasks).subspan(progress.tasks.start, progress.tasks.count)) {
      if (number != 0)
        readings.push_back(
            {writer.table().intern({profile::FrameKind::Task, *name}), number, 0, true});
    }
    for (profile::Position position : thread.positions.changes(readings)) {
      position.thread = thread.sample.thread;
      positions_.push_back({progress.tick, thread.process->recording, position});
    }
  });
}

void SampleWriter::note_children(RecordingId id, const profile::CompiledChildren& children,
                                 Clock::time_point time) {
  if (const auto found = recordings_.find(id); found != recordings_.end())
    found->second->children.emplace_back(time, children);
}

void SampleWriter::write(const Batch& batch) {
  add_processes_and_threads(batch);
  for (const Update& update : batch.updates)
    changes_.push_back({update.tick, update.thread, update.kind, sample_of(batch, update)});
  for (const Batch::Progress& progress : batch.progress) add_progress(batch, progress);
  for (const Batch::ThreadTimes& times : batch.thread_times) {
    const Process& process = *processes_.at(times.target);
    guarded(*process.recording, [&](auto& writer) {
      writer.set_times(
          std::ranges::lower_bound(process.thread_ids, times.thread, {}, &KeyedThread::key)->id,
          times.times);
    });
  }
  for (const Batch::Reading& reading : batch.readings)
    readings_.push_back({reading, processes_.at(reading.target)});
  gpu_readings_.insert(gpu_readings_.end(), batch.gpu_readings.begin(), batch.gpu_readings.end());
  for (const Batch::Retired& retired : batch.retired) {
    if (auto& symbolizer = processes_.at(retired.target)->symbolizer)
      symbolizer->forget_addresses();
  }
  binaries_.drop_unused();
  for (const Target* target : batch.ended_processes) processes_.erase(target);
  ticks_.insert(ticks_.end(), batch.ticks.begin(), batch.ticks.end());
  write_readings_until(last_written_);
  write_settled_ticks(batch.settled_before);

  if (!batch.flush) return;
  for (const auto& entry : recordings_)
    guarded(*entry.second, [](auto& writer) { writer.flush(); });
}

void SampleWriter::apply(const Change& change) {
  const auto found = threads_.find(change.thread);
  // A pause that a timed snapshot has seen is for a tick that another thread may not live to see.
  if (found == threads_.end()) return;
  Thread& thread = found->second;
  Recording& recording = *thread.process->recording;
  if (change.kind == Update::Kind::End) {
    guarded(recording, [&](auto& writer) { writer.end_thread(thread.sample.thread); });
    threads_.erase(found);
    return;
  }
  if (change.kind == Update::Kind::Pause || change.kind == Update::Kind::Resume) {
    thread.is_paused = change.kind == Update::Kind::Pause;
  } else {
    thread.sample.state = change.sample.state;
  }
  if (change.kind == Update::Kind::Stack) {
    const profile::ThreadId id = thread.sample.thread;
    thread.sample = change.sample;
    thread.sample.thread = id;
  }
  recording.has_begun = true;
  guarded(recording, [&](auto& writer) {
    if (thread.is_paused) return writer.hide_thread(thread.sample.thread);
    if (thread.sample.stack != profile::kEmptyStack) writer.set_sample(thread.sample);
  });
}

void SampleWriter::write_settled_ticks(TickNumber before) {
  std::stable_sort(changes_.begin(), changes_.end(),
                   [](const Change& a, const Change& b) { return a.tick < b.tick; });
  std::ranges::stable_sort(positions_, {}, &NewPosition::tick);
  auto change = changes_.begin();
  auto position = positions_.begin();
  for (; !ticks_.empty() && ticks_.front().number < before; ticks_.pop_front()) {
    const Batch::Tick& tick = ticks_.front();
    for (; change != changes_.end() && change->tick <= tick.number; ++change) apply(*change);
    for (; position != positions_.end() && position->tick <= tick.number; ++position)
      guarded(*position->recording, [&](auto& writer) { writer.set_position(position->position); });
    for (const auto& entry : recordings_) {
      Recording& recording = *entry.second;
      if (!recording.has_begun) continue;
      guarded(recording, [&](auto& writer) {
        for (auto& due = recording.children; !due.empty() && due.front().first <= tick.time;
             due.pop_front())
          writer.set_compiled_children(due.front().second);
        writer.add_missed_ticks(tick.missed_before);
        writer.tick(std::chrono::duration_cast<profile::Micros>(tick.time - recording.start),
                    std::exchange(recording.has_tick, true) ? tick.skipped_before : 0);
      });
    }
    last_written_ = tick.number;
    write_readings_until(last_written_);
  }
  changes_.erase(changes_.begin(), change);
  positions_.erase(positions_.begin(), position);
}

void SampleWriter::write_readings_until(TickNumber tick) {
  for (; !gpu_readings_.empty() && gpu_readings_.front().tick <= tick; gpu_readings_.pop_front()) {
    const auto found = recordings_.find(gpu_readings_.front().recording);
    if (found != recordings_.end())
      guarded(*found->second,
              [&](auto& writer) { writer.add_gpu_reading(gpu_readings_.front().value); });
  }
  for (; !readings_.empty() && readings_.front().taken.tick <= tick; readings_.pop_front()) {
    const Reading& reading = readings_.front();
    guarded(*reading.process->recording, [&](auto& writer) {
      if (const auto* usage = std::get_if<profile::Usage>(&reading.taken.value)) {
        writer.set_usage(reading.process->id, *usage);
      } else if (const auto* other = std::get_if<profile::Competitor>(&reading.taken.value)) {
        writer.add_competitor(*other);
      } else if (const auto* counts = std::get_if<profile::MpiCounts>(&reading.taken.value)) {
        writer.set_mpi_counts(reading.process->id, *counts);
      } else if (const auto* raw = std::get_if<capture::RawAllocations>(&reading.taken.value)) {
        writer.add_allocations(
            reading.process->allocation_stacks.name(*raw, reading.process->id, writer));
      } else {
        writer.set_limits(reading.process->id, std::get<profile::Limits>(reading.taken.value));
      }
    });
  }
}

void SampleWriter::finish(RecordingId id, const profile::Ending& ending) {
  const auto found = recordings_.find(id);
  if (found == recordings_.end()) return;
  Recording& recording = *found->second;
  write_readings_until(std::numeric_limits<TickNumber>::max());
  guarded(recording, [&](auto& writer) {
    if (!recording.children.empty()) writer.set_compiled_children(recording.children.back().second);
    // MPI_Abort with error code 0 gives exit status 0, so only the stacks show the abort.
    const auto& frames = writer.table().stacks().frames;
    const bool aborted = std::ranges::count(frames, "MPI_Abort", &profile::Frame::name) > 0;
    writer.finish({ending.complete && !aborted, ending.profiler_cpu, ending.exit});
  });
  // Later batches may still hold changes for this recording's threads, which must be ignored.
  recording.is_closed = true;
  recording.writer.reset();
  recordings_.erase(found);
}

}  // namespace pysample::recorder
