#include "pysample/profile/recording_writer.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include <cmath>
#include "chunk.hpp"
#include "wire.hpp"

namespace pysample::profile {
namespace {

using wire::Encoder;
using wire::Tag;

// Far enough below kMaxChunkBytes that no single record can carry a chunk over it.
constexpr std::size_t kFlushBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxCommandBytes = std::size_t{1} << 20;

// These bound the memory of the table. From the first number of nodes on, a new stack keeps only
// kInnermostKept frames. From the second on, it keeps one, so only new frames add nodes.
constexpr std::size_t kMaxWholeNodes = 3'000'000;
constexpr std::size_t kMaxNodes = 3'800'000;
constexpr std::size_t kInnermostKept = 16;
// This is reached by about 200,000 frames.
constexpr std::size_t kMaxFrameBytes = std::size_t{64} << 20;
// What the reader may need for threads and processes. The other limits keep the rest of its tables
// below the same size.
constexpr std::size_t kMaxThreadBytes = kMaxTableBytes / 2;

struct LiveThread {
  Thread description;
  std::optional<Sample> sample;
  StackTotals::Sum since;  // The time and the number of the last tick before that sample.
};

struct Change {
  ThreadId thread;
  StackId stack;
  std::uint32_t flags;
};

// The counts that have grown, each as its key and the two increases.
template <typename Key>
Encoder increases(const std::map<Key, MpiCount>& before, const std::map<Key, MpiCount>& now) {
  Encoder list;
  for (const auto& [key, total] : now) {
    const auto known = before.find(key);
    const MpiCount old = known == before.end() ? MpiCount() : known->second;
    if (total == old) continue;
    if constexpr (std::is_integral_v<Key>) {
      list.number(key);
    } else {
      list.text(key);
    }
    list.number(total.count - old.count).number(total.bytes - old.bytes);
  }
  return list;
}

}  // namespace

struct RecordingWriter::State {
  Sink sink;
  Encoder records;
  StackTable table;
  std::size_t frames_written = 0;
  std::size_t nodes_written = 1;
  ProcessId process_count = 0;
  ThreadId thread_count = 0;
  std::unordered_map<ThreadId, LiveThread> threads;
  std::vector<Change> changes;
  Encoder positions;
  std::map<Attributes, AttributesId> attribute_ids{{Attributes(), kNoAttributes}};
  std::vector<GpuDevice> gpus;
  // The last usage of each process that has not exited.
  std::unordered_map<ProcessId, Usage> usages;
  std::vector<bool> has_exited;
  std::unordered_map<ProcessId, MpiCounts> mpi_counts;
  Micros last_tick{};
  std::uint64_t tick_count = 0;
  std::shared_ptr<StackTotals> totals = std::make_shared<StackTotals>();
  std::size_t frame_bytes = 0, thread_bytes = 0;
  std::optional<FrameId> left_out;  // The note above a stack that has lost its outer frames.

  // Must be called before a thread's sample changes.
  void add_to_totals(LiveThread& thread) const {
    const StackTotals::Sum since = std::exchange(thread.since, {last_tick, tick_count});
    if (thread.sample && tick_count > since.samples)
      totals->add(*thread.sample, {last_tick - since.time, tick_count - since.samples});
  }

  void write_described(Tag tag, const Encoder& fields) {
    thread_bytes += wire::table_bytes(tag, fields.bytes().size());
    if (thread_bytes > kMaxThreadBytes) {
      flush();
      throw RecordingError("the program has had more threads and processes than one file can hold");
    }
    write(tag, fields);
  }

  void flush() {
    if (records.bytes().empty()) return;
    const std::string packed = chunk::pack(records.bytes());
    records.clear();
    sink(packed);
  }

  Encoder& begin(Tag tag) {
    if (records.bytes().size() > kFlushBytes) flush();
    return records.tag(tag);
  }

  void write(Tag tag, const Encoder& fields) { begin(tag).block(fields.bytes()); }

  void write_thread(ThreadId id, const Thread& thread) {
    write_described(
        Tag::Thread,
        Encoder().number(id).number(thread.process).number(thread.tid).text(thread.name));
  }

  FrameId note_of_left_out() {
    if (!left_out) left_out = table.intern({FrameKind::Marker, "[too many different stacks]"});
    return *left_out;
  }

  void write_new_stacks() {
    const Stacks& stacks = table.stacks();
    for (; frames_written < stacks.frames.size(); ++frames_written) {
      const Frame& frame = stacks.frames[frames_written];
      Encoder fields;
      fields.number(static_cast<std::uint8_t>(frame.kind)).text(frame.name).text(frame.file);
      fields.text(frame.library).number(frame.line).number(frame.first_line);
      write(Tag::Frame, fields);
      frame_bytes += wire::table_bytes(Tag::Frame, fields.bytes().size());
      if (frame_bytes > kMaxFrameBytes) {
        frame_bytes = 0;
        note_of_left_out();
        table.close_frames(table.intern({FrameKind::Marker, "[too many different frames]"}));
      }
    }
    for (; nodes_written < stacks.nodes.size(); ++nodes_written) {
      const StackNode& node = stacks.nodes[nodes_written];
      begin(Tag::Stack).number(nodes_written - node.parent - 1).number(node.frame);
    }
  }
};

RecordingWriter::RecordingWriter(const Header& header, Sink sink)
    : state_(std::make_unique<State>()) {
  state_->sink = std::move(sink);
  Encoder fields;
  fields.text(header.version).text(header.host).time(header.start).time(header.interval);
  fields.flag(header.native).flag(header.nonblocking).flag(header.placement.has_value());
  if (const auto& place = header.placement) {
    fields.text(place->launcher).text(place->job).number(place->rank);
    fields.optional(place->size).optional(place->local_rank);
  }
  fields.flag(header.samples_allocations);
  if (header.clock_lead != Micros())
    fields.change(0, static_cast<std::uint64_t>(header.clock_lead.count()));
  state_->write(Tag::Header, fields);
  state_->sink(chunk::opening());
  flush();
}

RecordingWriter::~RecordingWriter() = default;

StackTable& RecordingWriter::table() { return state_->table; }

StackId RecordingWriter::intern_stack(std::span<const FrameId> frames) {
  StackTable& table = state_->table;
  const std::size_t nodes = table.stacks().nodes.size();
  StackId stack = kEmptyStack;
  if (nodes >= kMaxWholeNodes) {
    const auto is_known = [&](FrameId frame) {
      return (stack = table.find(stack, frame)) != kEmptyStack;
    };
    if (std::ranges::all_of(frames, is_known)) return stack;
    if (const std::size_t kept = nodes < kMaxNodes ? kInnermostKept : 1; frames.size() > kept) {
      stack = table.push(kEmptyStack, state_->note_of_left_out());
      frames = frames.last(kept);
    }
  }
  for (const FrameId frame : frames) stack = table.push(stack, frame);
  return stack;
}

std::shared_ptr<const StackTotals> RecordingWriter::totals() const { return state_->totals; }

AttributesId RecordingWriter::intern(const Attributes& attributes) {
  auto& ids = state_->attribute_ids;
  if (const auto known = ids.find(attributes); known != ids.end()) return known->second;
  if (ids.size() > kMaxAttributeSets) return kNoAttributes;
  Encoder list;
  for (const auto& [name, value] : attributes) {
    const auto* text = std::get_if<std::string>(&value);
    list.text(name).flag(text != nullptr);
    if (text != nullptr) {
      list.text(*text);
    } else {
      list.change(0, static_cast<std::uint64_t>(std::get<std::int64_t>(value)));
    }
  }
  state_->write(Tag::Attributes, Encoder().block(list.bytes()));
  return ids.emplace(attributes, ids.size()).first->second;
}

bool RecordingWriter::knows(const Attributes& attributes) const {
  return state_->attribute_ids.contains(attributes);
}

std::size_t RecordingWriter::attribute_sets() const { return state_->attribute_ids.size(); }

ProcessId RecordingWriter::add_process(const Process& process) {
  Encoder words;
  for (const std::string& word : process.command) {
    if (words.bytes().size() < kMaxCommandBytes) words.text(word);
  }
  Encoder fields;
  fields.number(process.pid).number(process.parent_pid).text(process.python).block(words.bytes());
  state_->write_described(Tag::Process, fields);
  return state_->process_count++;
}

ThreadId RecordingWriter::add_thread(const Thread& thread) {
  const ThreadId id = state_->thread_count++;
  state_->threads[id].description = thread;
  state_->write_thread(id, thread);
  return id;
}

void RecordingWriter::rename_thread(ThreadId thread, const std::string& name) {
  Thread& description = state_->threads.at(thread).description;
  if (std::exchange(description.name, name) != name) state_->write_thread(thread, description);
}

void RecordingWriter::set_sample(const Sample& sample) {
  LiveThread& thread = state_->threads.at(sample.thread);
  if (thread.sample == sample) return;
  state_->add_to_totals(thread);
  thread.sample = sample;
  const std::uint32_t flags =
      static_cast<std::uint32_t>(sample.state) | (sample.holds_gil ? wire::kHoldsGil : 0) |
      (sample.waits_for_ever ? wire::kWaitsForEver : 0) |
      (sample.call_parity ? wire::kCallParity : 0) | sample.attributes << wire::kAttributesShift;
  state_->changes.push_back({sample.thread, sample.stack, flags});
}

void RecordingWriter::set_position(const Position& position) {
  state_->positions.number(position.thread)
      .number(position.frame)
      .number(position.step)
      .flag(position.begins_run);
}

void RecordingWriter::hide_thread(ThreadId thread) {
  state_->add_to_totals(state_->threads.at(thread));
  if (std::exchange(state_->threads.at(thread).sample, std::nullopt))
    state_->changes.push_back({thread, kEmptyStack, wire::kThreadEnded});
}

void RecordingWriter::end_thread(ThreadId thread) {
  if (auto ended = state_->threads.extract(thread)) state_->add_to_totals(ended.mapped());
  state_->changes.push_back({thread, kEmptyStack, wire::kThreadEnded});
}

void RecordingWriter::tick(Micros time, std::uint32_t skipped) {
  State& state = *state_;
  state.write_new_stacks();
  if (!state.positions.bytes().empty()) state.write(Tag::Positions, state.positions);
  state.positions.clear();
  if (skipped > 0) state.write(Tag::Skipped, Encoder().number(skipped));
  time = std::max(time, state.last_tick);
  state.begin(Tag::Tick).time(time - state.last_tick).number(state.changes.size());
  for (const Change& change : state.changes) {
    state.records.number(change.thread).number(change.stack).number(change.flags);
  }
  state.changes.clear();
  state.last_tick = time;
  state.tick_count += 1 + skipped;
}

void RecordingWriter::add_missed_ticks(std::uint64_t count) {
  if (count > 0) state_->write(Tag::Missed, Encoder().number(count));
}

void RecordingWriter::set_usage(ProcessId process, const Usage& usage) {
  if (process >= state_->has_exited.size()) state_->has_exited.resize(process + 1);
  if (state_->has_exited[process]) return;
  state_->has_exited[process] = usage(Counter::HasExited) != 0;
  const Usage before = std::exchange(state_->usages[process], usage);
  Encoder fields;
  fields.number(process);
  for (std::size_t i = 0; i < kCounterCount; ++i) fields.change(before.values[i], usage.values[i]);
  state_->write(Tag::Usage, fields);
  if (state_->has_exited[process]) state_->usages.erase(process);
}

void RecordingWriter::set_limits(ProcessId process, const Limits& limits) {
  Encoder cores;
  for (const std::uint32_t core : limits.cores) cores.number(core);
  Encoder variables;
  for (const std::string& variable : limits.thread_variables) variables.text(variable);
  Encoder fields;
  fields.number(process).block(cores.bytes()).number(limits.available_cores);
  fields.number(limits.cpu_quota_percent).number(static_cast<std::uint8_t>(limits.memory_limit));
  fields.number(limits.memory_bytes).text(limits.memory_scope).block(variables.bytes());
  fields.number(limits.slurm_cores).number(limits.slurm_seconds);
  state_->write(Tag::Limits, fields);
}

void RecordingWriter::set_mpi_counts(ProcessId process, const MpiCounts& counts) {
  const MpiCounts before = std::exchange(state_->mpi_counts[process], counts);
  Encoder fields;
  fields.number(process).flag(counts.is_complete);
  for (const auto list : {&MpiCounts::functions, &MpiCounts::collectives})
    fields.block(increases(before.*list, counts.*list).bytes());
  for (const auto list : {&MpiCounts::sent, &MpiCounts::received, &MpiCounts::sizes})
    fields.block(increases(before.*list, counts.*list).bytes());
  // The record can take most of a chunk.
  if (fields.bytes().size() > kFlushBytes) flush();
  state_->write(Tag::MpiCounts, fields);
}

void RecordingWriter::add_allocations(const AllocationReading& reading) {
  state_->write_new_stacks();
  auto rest = std::span(reading.changes);
  do {
    Encoder list;
    for (; !rest.empty() && list.bytes().size() < kFlushBytes; rest = rest.subspan(1)) {
      list.number(rest.front().first);
      for (const auto figure : Allocated::kFigures) list.change(0, rest.front().second.*figure);
    }
    Encoder fields;
    fields.number(reading.process).flag(reading.is_complete).block(list.bytes());
    if (rest.empty() && !reading.own_allocators.empty()) {
      Encoder libraries;
      for (const auto& [library, bytes] : reading.own_allocators)
        libraries.text(library).number(bytes);
      fields.block(libraries.bytes());
    }
    state_->write(Tag::Allocations, fields);
  } while (!rest.empty());
}

void RecordingWriter::set_compiled_children(const CompiledChildren& children) {
  state_->write(Tag::CompiledChildren,
                Encoder().text(children.busiest).number(children.cpu_micros));
}

void RecordingWriter::add_competitor(const Competitor& competitor) {
  state_->write_described(
      Tag::Competitor,
      Encoder().number(competitor.pid).text(competitor.name).number(competitor.cpu_micros));
}

void RecordingWriter::add_gpu_reading(const GpuReading& reading) {
  const GpuDevice& device = reading.device;
  auto& known = state_->gpus;
  const auto id = static_cast<std::size_t>(std::ranges::find(known, device.uuid, &GpuDevice::uuid) -
                                           known.begin());
  if (id == known.size() || known[id] != device)
    state_->write(Tag::GpuDevice,
                  Encoder().number(id).text(device.uuid).text(device.name).text(device.note));
  known.resize(std::max(known.size(), id + 1));
  known[id] = device;
  // A figure is stored in hundredths, plus 1, so that 0 can mean that it is missing. Below this
  // limit, the result fits in a signed 64-bit number.
  constexpr double kMaxGpuFigure = 1e16;
  Encoder values;
  for (const auto& value : reading.values.values) {
    values.number(value && *value >= 0 && *value < kMaxGpuFigure
                      ? static_cast<std::uint64_t>(std::llround(*value * 100)) + 1
                      : 0);
  }
  Encoder pids;
  for (const std::uint32_t pid : reading.other_pids) pids.number(pid);
  state_->write(Tag::GpuReading, Encoder().number(id).block(values.bytes()).block(pids.bytes()));
}

void RecordingWriter::set_times(ThreadId thread, const ThreadTimes& times) {
  state_->write(Tag::ThreadTimes,
                Encoder().number(thread).number(times.on_cpu).number(times.in_run_queue));
}

void RecordingWriter::flush() { state_->flush(); }

void RecordingWriter::finish(const Ending& ending) {
  Encoder fields;
  fields.flag(ending.complete).time(ending.profiler_cpu);
  if (const auto& exit = ending.exit)
    fields.number(exit->pid).number(exit->status).number(exit->signal);
  state_->write(Tag::Ending, fields);
  flush();
  for (auto& [id, thread] : state_->threads) state_->add_to_totals(thread);
  state_->totals->stacks = state_->table.take();
  state_->totals->is_finished = true;
}

}  // namespace pysample::profile
