#include "pysample/profile/recording_reader.hpp"

#include <algorithm>
#include <limits>

#include <utility>
#include "chunk.hpp"
#include "wire.hpp"

namespace pysample::profile {
namespace {

using wire::Decoder;
using wire::Tag;

// The search for the recording ends here. Even a pstats dict of a million functions is smaller.
constexpr std::streamoff kMaxDictBytes = std::streamoff{256} << 20;
constexpr std::size_t kSearchBlock = std::size_t{64} << 10;
// About what a map takes for one entry, without the letters of its texts.
constexpr std::size_t kMapEntryBytes = 128;
// This is far more than pysample skips, and keeps the sums of counts from overflowing.
constexpr std::uint32_t kMaxSkippedTicks = 65'535;
constexpr std::uint32_t kNotLive = std::numeric_limits<std::uint32_t>::max();

Header decode_header(Decoder fields) {
  Header header{fields.text(), fields.text(), fields.time(),
                fields.time(), fields.flag(), fields.flag()};
  if (fields.flag()) {
    header.placement = Placement{fields.text(), fields.text(), fields.number32(), fields.optional(),
                                 fields.optional()};
  }
  header.samples_allocations = !fields.empty() && fields.flag();
  if (!fields.empty()) header.clock_lead = Micros(static_cast<std::int64_t>(fields.changed(0)));
  return header;
}

Frame decode_frame(Decoder fields) {
  const auto kind = static_cast<FrameKind>(fields.below(static_cast<int>(FrameKind::Task) + 1));
  return {kind, fields.text(), fields.text(), fields.text(), fields.number32(), fields.number32()};
}

Process decode_process(Decoder fields) {
  Process process{fields.number32(), fields.number32(), fields.text()};
  for (Decoder words(fields.block()); !words.empty();) process.command.push_back(words.text());
  return process;
}

Attributes decode_attributes(Decoder fields) {
  // This bounds the memory that a damaged record can take.
  constexpr std::size_t kMaxAttributes = 1024;
  Attributes attributes;
  for (Decoder list(fields.block()); !list.empty() && attributes.size() < kMaxAttributes;) {
    auto& value = attributes[list.text()];
    if (list.flag()) {
      value = list.text();
    } else {
      value = static_cast<std::int64_t>(list.changed(0));
    }
  }
  return attributes;
}

Limits decode_limits(Decoder fields) {
  // This bounds the memory that a damaged list of cores or variables can take.
  constexpr std::size_t kMaxItems = 65'536;
  Limits limits;
  for (Decoder cores(fields.block()); !cores.empty() && limits.cores.size() < kMaxItems;) {
    limits.cores.push_back(cores.number32());
  }
  std::ranges::sort(limits.cores);
  limits.available_cores = fields.number32();
  limits.cpu_quota_percent = fields.number32();
  limits.memory_limit = static_cast<MemoryLimit>(fields.below(256));
  limits.memory_bytes = fields.number();
  limits.memory_scope = fields.text();
  for (Decoder words(fields.block());
       !words.empty() && limits.thread_variables.size() < kMaxItems;) {
    limits.thread_variables.push_back(words.text());
  }
  if (!fields.empty()) limits.slurm_cores = fields.number32();
  if (!fields.empty()) limits.slurm_seconds = fields.number32();
  return limits;
}

Ending decode_ending(Decoder fields) {
  Ending ending{fields.flag(), fields.time()};
  if (!fields.empty()) ending.exit = {fields.number32(), fields.number32(), fields.number32()};
  return ending;
}

}  // namespace

std::optional<std::streamoff> find_recording(std::istream& input) {
  std::string window;
  std::string block(kSearchBlock, '\0');
  for (std::streamoff offset = 0; offset < kMaxDictBytes;) {
    input.read(block.data(), static_cast<std::streamsize>(block.size()));
    if (input.gcount() == 0) break;
    window.append(block, 0, static_cast<std::size_t>(input.gcount()));
    if (const auto at = window.find(chunk::kSignature); at != std::string::npos) {
      input.clear();
      return offset + static_cast<std::streamoff>(at);
    }
    const std::size_t done = window.size() - std::min(window.size(), chunk::kSignature.size());
    window.erase(0, done);
    offset += static_cast<std::streamoff>(done);
  }
  input.clear();
  return std::nullopt;
}

struct RecordingReader::State {
  std::istream& input;
  std::string records;
  Decoder decoder;

  Header header;
  Stacks stacks;
  std::vector<std::uint32_t> depths{0};
  std::vector<Attributes> attributes{Attributes()};
  std::vector<Process> processes;
  std::vector<Thread> threads;
  std::vector<Resources> resources;
  std::vector<ThreadTimes> thread_times;
  std::size_t counter_count = kFirstFormatCounterCount;
  bool has_readings = false;
  std::vector<GpuDevice> gpus;
  std::vector<GpuReading> gpu_readings;
  std::vector<Position> positions;
  std::optional<MpiCounts> mpi_counts;
  std::vector<AllocationReading> allocation_readings;
  std::size_t allocation_bytes = 0;  // The part of `table_bytes` that those readings take.
  bool is_at_end = false;
  CompiledChildren compiled_children;
  std::vector<Competitor> competitors;
  std::vector<Sample> live;
  std::vector<std::uint32_t> live_index;  // By thread.
  Micros last_tick{};
  std::uint64_t missed = 0;
  std::uint64_t skipped = 0;  // Before the next tick.
  std::size_t table_bytes = 0;
  std::optional<Ending> ending;
  std::string damage;

  bool has_record() {
    while (decoder.empty()) {
      if (!chunk::unpack(input, records)) return false;
      decoder = Decoder(records);
    }
    return true;
  }

  // A small compressed file can hold any number of frames, so their memory needs its own limit.
  void charge_tables(std::size_t bytes) {
    table_bytes += bytes;
    if (table_bytes > kMaxTableBytes)
      throw RecordingError("its tables are over the limit of 512 MiB");
  }

  Tag read_tag() { return static_cast<Tag>(decoder.below(256)); }

  void read_stack() {
    const auto id = static_cast<StackId>(stacks.nodes.size());
    const StackId parent = id - 1 - decoder.below(id);
    if (depths[parent] >= kMaxStackDepth) {
      throw RecordingError("a stack is over the limit of 100,000 frames");
    }
    charge_tables(2 * (sizeof(StackNode) + sizeof depths[0]));
    stacks.nodes.push_back({parent, decoder.below(stacks.frames.size())});
    depths.push_back(depths[parent] + 1);
  }

  void read_thread(Decoder fields) {
    const ThreadId id = fields.below(threads.size() + 1);
    Thread thread{fields.below(processes.size()), fields.number(), fields.text()};
    if (id == threads.size()) {
      threads.emplace_back();
      thread_times.emplace_back();
      live_index.push_back(kNotLive);
    }
    threads[id] = std::move(thread);
  }

  void read_change() {
    const ThreadId thread = decoder.below(threads.size());
    const StackId stack = decoder.below(stacks.nodes.size());
    const std::uint32_t flags = decoder.number32();
    std::uint32_t& index = live_index[thread];
    if ((flags & wire::kThreadEnded) != 0) {
      if (index == kNotLive) return;
      live[index] = live.back();
      live_index[live.back().thread] = index;
      live.pop_back();
      index = kNotLive;
      return;
    }
    const auto state = static_cast<ThreadState>(flags & wire::kStateMask);
    if (state > ThreadState::Stopped) throw RecordingError("a sample has an unknown state");
    const AttributesId attributes_id = flags >> wire::kAttributesShift;
    if (attributes_id >= attributes.size()) throw RecordingError("a sample has unknown attributes");
    if (index == kNotLive) {
      index = static_cast<std::uint32_t>(live.size());
      live.emplace_back();
    }
    live[index] = {thread,
                   stack,
                   state,
                   (flags & wire::kHoldsGil) != 0,
                   (flags & wire::kWaitsForEver) != 0,
                   attributes_id,
                   (flags & wire::kCallParity) != 0};
  }

  Tick read_tick() {
    const Micros step = decoder.time();
    const std::uint64_t changes = decoder.number();
    for (std::uint64_t change = 0; change < changes; ++change) read_change();
    last_tick = Decoder::checked_time((last_tick + step).count());
    return {last_tick,
            step,
            live,
            std::exchange(has_readings, false),
            gpu_readings,
            changes > 0,
            1 + std::exchange(skipped, 0),
            positions};
  }

  void read_positions(Decoder fields) {
    // This bounds the memory that a damaged file can take.
    constexpr std::size_t kMaxPositions = 100'000;
    while (!fields.empty() && positions.size() < kMaxPositions)
      positions.push_back({fields.below(threads.size()), fields.below(stacks.frames.size()),
                           fields.number(), fields.flag()});
  }

  void read_gpu(Tag tag, Decoder fields) {
    // This bounds the number of GPUs, of readings in one tick, and of pids in one reading.
    constexpr std::size_t kMaxItems = 256;
    if (tag == Tag::GpuDevice) {
      const std::size_t id = fields.below(std::min(gpus.size() + 1, kMaxItems));
      gpus.resize(std::max(gpus.size(), id + 1));
      gpus[id] = {fields.text(), fields.text(), fields.text()};
      return;
    }
    GpuReading reading{gpus[fields.below(gpus.size())]};
    Decoder values(fields.block());
    for (auto& value : reading.values.values) {
      // A figure is stored in hundredths, plus 1, so that 0 can mean that it is missing.
      if (const std::uint64_t number = values.empty() ? 0 : values.number())
        value = static_cast<double>(number - 1) / 100;
    }
    for (Decoder pids(fields.block()); !pids.empty() && reading.other_pids.size() < kMaxItems;)
      reading.other_pids.push_back(pids.number32());
    if (gpu_readings.size() < kMaxItems) gpu_readings.push_back(std::move(reading));
  }

  void read_resources(Tag tag, Decoder fields) {
    Resources& process = resources[fields.below(resources.size())];
    has_readings = true;
    if (tag == Tag::Limits) {
      process.limits = decode_limits(fields);
      return;
    }
    // An older pysample wrote fewer counters, and a newer one may write more.
    std::size_t id = 0;
    for (; id < kCounterCount && (id < kFirstFormatCounterCount || !fields.empty()); ++id)
      process.usage.values[id] = fields.changed(process.usage.values[id]);
    counter_count = std::max(counter_count, id);
  }

  template <typename Key>
  void add_increases(Decoder list, std::map<Key, MpiCount>& totals) {
    while (!list.empty()) {
      Key key{};
      std::size_t bytes = kMapEntryBytes;
      if constexpr (std::is_integral_v<Key>) {
        key = list.number32();
      } else {
        key = list.text();
        bytes += key.size();
      }
      const auto [entry, is_new] = totals.try_emplace(std::move(key));
      if (is_new) charge_tables(bytes);
      entry->second += {list.number(), list.number()};
    }
  }

  void read_mpi_counts(Decoder fields) {
    fields.below(processes.size());
    MpiCounts& counts = mpi_counts ? *mpi_counts : mpi_counts.emplace();
    counts.is_complete = fields.flag() && counts.is_complete;
    for (auto* totals : {&counts.functions, &counts.collectives})
      add_increases(Decoder(fields.block()), *totals);
    for (auto* totals : {&counts.sent, &counts.received, &counts.sizes})
      add_increases(Decoder(fields.block()), *totals);
  }

  void read_allocations(Decoder fields) {
    AllocationReading reading{fields.below(processes.size()), fields.flag()};
    for (Decoder list(fields.block()); !list.empty();) {
      auto& change = reading.changes.emplace_back(list.below(stacks.nodes.size()), Allocated());
      for (const auto figure : Allocated::kFigures) change.second.*figure = list.changed(0);
    }
    std::size_t bytes = 2 * (sizeof reading + reading.changes.size() * sizeof reading.changes[0]);
    for (Decoder list(fields.empty() ? std::string_view() : fields.block()); !list.empty();) {
      std::string library = list.text();
      bytes += kMapEntryBytes + library.size();
      reading.own_allocators[std::move(library)] = list.number();
    }
    allocation_bytes += bytes;
    charge_tables(bytes);
    allocation_readings.push_back(std::move(reading));
    has_readings = true;
  }

  void read_sized_record(Tag tag) {
    if (tag < Tag::Header) throw RecordingError("a record is of an unknown kind");
    const std::string_view bytes = decoder.block();
    if (tag == Tag::Frame || tag == Tag::Thread || tag == Tag::Process || tag == Tag::Competitor)
      charge_tables(wire::table_bytes(tag, bytes.size()));
    Decoder fields(bytes);
    if (tag == Tag::Frame) stacks.frames.push_back(decode_frame(fields));
    if (tag == Tag::Attributes) {
      attributes.push_back(decode_attributes(fields));
      charge_tables((attributes.back().size() + 1) * kMapEntryBytes + bytes.size());
    }
    if (tag == Tag::MpiCounts) read_mpi_counts(fields);
    if (tag == Tag::Allocations) read_allocations(fields);
    if (tag == Tag::CompiledChildren) compiled_children = {fields.text(), fields.number()};
    if (tag == Tag::Competitor) {
      competitors.push_back({fields.number32(), fields.text(), fields.number()});
    }
    if (tag == Tag::Process) {
      processes.push_back(decode_process(fields));
      resources.emplace_back();
    }
    if (tag == Tag::Usage || tag == Tag::Limits) read_resources(tag, fields);
    if (tag == Tag::GpuDevice || tag == Tag::GpuReading) read_gpu(tag, fields);
    if (tag == Tag::ThreadTimes) {
      const ThreadId thread = fields.below(threads.size());
      thread_times[thread] = {fields.number(), fields.number()};
    }
    if (tag == Tag::Thread) read_thread(fields);
    if (tag == Tag::Missed) missed += fields.number();
    if (tag == Tag::Skipped) skipped = fields.below(kMaxSkippedTicks + 1);
    if (tag == Tag::Ending) ending = decode_ending(fields);
    if (tag == Tag::Positions) read_positions(fields);
  }
};

RecordingReader::RecordingReader(std::istream& input) : state_(new State{input}) {
  chunk::read_opening(input);
  if (!state_->has_record()) throw RecordingError("it is cut off");
  if (state_->read_tag() != Tag::Header) throw RecordingError("its header is missing");
  state_->header = decode_header(Decoder(state_->decoder.block()));
}

RecordingReader::~RecordingReader() = default;

std::optional<Tick> RecordingReader::next() {
  State& state = *state_;
  state.gpu_readings.clear();
  if (!state.is_at_end) state.positions.clear();
  state.allocation_readings.clear();
  state.table_bytes -= std::exchange(state.allocation_bytes, 0);
  state.is_at_end = false;
  try {
    while (state.damage.empty() && !state.ending && state.has_record()) {
      const Tag tag = state.read_tag();
      if (tag == Tag::Tick) return state.read_tick();
      if (tag == Tag::Stack) {
        state.read_stack();
      } else {
        state.read_sized_record(tag);
      }
    }
  } catch (const RecordingError& error) {
    state.damage = error.what();
  }
  state.is_at_end = true;
  return std::nullopt;
}

bool RecordingReader::is_at_end() const { return state_->is_at_end; }

const std::vector<AllocationReading>& RecordingReader::allocation_readings() const {
  return state_->allocation_readings;
}
const CompiledChildren& RecordingReader::compiled_children() const {
  return state_->compiled_children;
}
const std::vector<Competitor>& RecordingReader::competitors() const { return state_->competitors; }
const Header& RecordingReader::header() const { return state_->header; }
void RecordingReader::take_clock_of(const Header& corrected) {
  state_->header.start = corrected.start;
  state_->header.clock_lead = corrected.clock_lead;
}
const Stacks& RecordingReader::stacks() const { return state_->stacks; }
const std::vector<Attributes>& RecordingReader::attributes() const { return state_->attributes; }
std::size_t RecordingReader::counter_count() const { return state_->counter_count; }
const std::vector<Process>& RecordingReader::processes() const { return state_->processes; }
const std::vector<Thread>& RecordingReader::threads() const { return state_->threads; }
const std::vector<Resources>& RecordingReader::resources() const { return state_->resources; }
const std::vector<ThreadTimes>& RecordingReader::thread_times() const {
  return state_->thread_times;
}
const std::vector<GpuDevice>& RecordingReader::gpus() const { return state_->gpus; }
const std::optional<MpiCounts>& RecordingReader::mpi_counts() const { return state_->mpi_counts; }
std::uint64_t RecordingReader::missed_ticks() const { return state_->missed; }
const std::optional<Ending>& RecordingReader::ending() const { return state_->ending; }
const std::string& RecordingReader::damage() const { return state_->damage; }

}  // namespace pysample::profile
