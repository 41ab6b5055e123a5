#include "pysample/export/pprof.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include "pysample/analysis/allocations.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_mapper.hpp"
#include "pysample/profile/leb128.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::exporting {
namespace {

using Labels = std::vector<std::pair<std::string, std::string>>;

// This many bytes of the message are held in memory before they are compressed and written.
constexpr std::size_t kCompressAtBytes = std::size_t{1} << 20;
// The most that a signed 64-bit number of nanoseconds holds, roughly.
constexpr double kMaxNanoseconds = 9e18;

// The fields of pprof's Profile message.
enum Field : std::uint8_t {
  kSampleType = 1,
  kSample = 2,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTime = 9,
  kDuration = 10,
  kDefaultSampleType = 14
};

// These follow the two types for time, if any recording has allocations. All but the last have the
// names that Go's heap profiles give them.
struct HeapType {
  const char *name, *unit;
  profile::AllocatedFigure figure;
};
constexpr std::array kHeapTypes{
    HeapType{"alloc_objects", "count", &profile::Allocated::allocated_blocks},
    HeapType{"alloc_space", "bytes", &profile::Allocated::allocated_bytes},
    HeapType{"inuse_objects", "count", &profile::Allocated::live_blocks},
    HeapType{"inuse_space", "bytes", &profile::Allocated::live_bytes},
    HeapType{"peak_space", "bytes", &profile::Allocated::peak_bytes}};

// The fields of the messages within a Profile.
constexpr unsigned kSampleLocations = 1, kSampleValues = 2, kSampleLabel = 3;
constexpr unsigned kFunctionId = 1, kFunctionName = 2, kFunctionFile = 4, kFunctionLine = 5;
constexpr unsigned kLocationId = 1, kLocationLine = 4;

// pprof needs two of protobuf's wire types: numbers, and bytes with their length.
struct Message {
  std::string bytes;

  Message& packed(std::uint64_t value) {
    profile::append_leb128(bytes, value);
    return *this;
  }
  Message& number(unsigned field, std::uint64_t value) { return packed(field << 3).packed(value); }
  Message& block(unsigned field, std::string_view value) {
    packed(field << 3 | 2).packed(value.size()).bytes += value;
    return *this;
  }
  Message& pair(unsigned field, std::uint64_t first, std::uint64_t second) {
    return block(field, Message().number(1, first).number(2, second).bytes);
  }
};

// A repeated field may come in pieces, so the message is compressed as it is made.
class Gzip {
 public:
  explicit Gzip(const Sink& sink) : sink_(sink) {
    constexpr int kWithGzipHeader = 16;
    constexpr int kDefaultMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader,
                     kDefaultMemoryLevel, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  Gzip(const Gzip&) = delete;
  Gzip& operator=(const Gzip&) = delete;
  ~Gzip() { deflateEnd(&stream_); }

  // Leaves `bytes` empty.
  void write(std::string& bytes, int flush) {
    stream_.next_in = reinterpret_cast<Bytef*>(bytes.data());
    stream_.avail_in = static_cast<uInt>(bytes.size());
    std::array<char, 16384> block{};
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(block.data());
      stream_.avail_out = block.size();
      deflate(&stream_, flush);
      sink_({block.data(), block.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
    bytes.clear();
  }

 private:
  const Sink& sink_;
  z_stream stream_{};
};

class PprofWriter {
 public:
  PprofWriter(const Sink& sink, bool has_heap_types)
      : gzip_(sink), heap_types_(kHeapTypes.data(), has_heap_types ? kHeapTypes.size() : 0) {
    text("");
  }

  void add_sample(profile::StackId stack, const analysis::Weight& weight, const Labels& labels,
                  const profile::Allocated& allocated = {}) {
    Message locations, values, sample;
    for (; stack != profile::kEmptyStack; stack = table.stacks().nodes[stack].parent)
      locations.packed(table.stacks().nodes[stack].frame + 1);
    values.packed(static_cast<std::uint64_t>(weight.samples))
        .packed(static_cast<std::uint64_t>(
            std::clamp(weight.seconds * 1e9 + 0.5, 0.0, kMaxNanoseconds)));
    for (const HeapType& type : heap_types_) values.packed(allocated.*type.figure);
    sample.block(kSampleLocations, locations.bytes).block(kSampleValues, values.bytes);
    for (const auto& [key, value] : labels) sample.pair(kSampleLabel, text(key), text(value));
    profile_.block(kSample, sample.bytes);
    has_samples_ = true;
    if (profile_.bytes.size() > kCompressAtBytes) gzip_.write(profile_.bytes, Z_NO_FLUSH);
  }

  // Viewers open with the type of `shown`, or with the time if that is null.
  bool finish(profile::Micros start, profile::Micros duration, profile::AllocatedFigure shown) {
    if (!has_samples_) return false;
    profile_.pair(kSampleType, text("samples"), text("count"));
    profile_.pair(kSampleType, text("wall"), text("nanoseconds"));
    const char* default_type = "wall";
    for (const HeapType& type : heap_types_) {
      profile_.pair(kSampleType, text(type.name), text(type.unit));
      if (type.figure == shown) default_type = type.name;
    }
    profile_.number(kDefaultSampleType, text(default_type));
    add_locations();
    profile_.number(kTime, std::chrono::nanoseconds(start).count());
    profile_.number(kDuration, std::chrono::nanoseconds(duration).count());
    gzip_.write(profile_.bytes, Z_FINISH);
    return true;
  }

  profile::StackTable table;

 private:
  std::int64_t text(const std::string& value) {
    const auto [entry, is_new] = texts_.try_emplace(value, std::ssize(texts_));
    if (is_new) profile_.block(kString, profile::printable(value));
    return entry->second;
  }

  void add_locations() {
    std::map<std::tuple<std::int64_t, std::int64_t, std::uint32_t>, std::int64_t> functions;
    std::uint64_t location_id = 0;
    for (const profile::Frame& frame : table.stacks().frames) {
      const auto name = text(analysis::display_name(frame));
      const auto file = text(frame.file.empty() ? frame.library : frame.file);
      const auto [entry, is_new] =
          functions.try_emplace({name, file, frame.first_line}, std::ssize(functions) + 1);
      if (is_new) {
        Message function;
        function.number(kFunctionId, entry->second)
            .number(kFunctionName, name)
            .number(kFunctionFile, file);
        profile_.block(kFunction, function.number(kFunctionLine, frame.first_line).bytes);
      }
      profile_.block(kLocation, Message()
                                    .number(kLocationId, ++location_id)
                                    .pair(kLocationLine, entry->second, frame.line)
                                    .bytes);
    }
  }

  Gzip gzip_;
  std::span<const HeapType> heap_types_;
  Message profile_;
  std::map<std::string, std::int64_t> texts_;
  bool has_samples_ = false;
};

void add_rank_labels(const profile::Header& header, Labels& labels) {
  if (!header.placement) return;
  labels.emplace_back("rank", std::to_string(header.placement->rank));
  if (!header.placement->job.empty()) labels.emplace_back("job", header.placement->job);
}

void add_heap_samples(const analysis::Scan& scan, const analysis::StackAllocations& stacks,
                      PprofWriter& writer) {
  analysis::StackMapper mapper(scan.reader().stacks(), writer.table, scan.view());
  Labels labels;
  add_rank_labels(scan.reader().header(), labels);
  for (const auto& [stack, allocated] : stacks)
    writer.add_sample(mapper.copy(stack, profile::kEmptyStack), {}, labels, allocated);
}

// Sums the samples of one recording by all that their labels tell apart.
class LabelledTally final : public analysis::Accumulator {
 public:
  // The tally raises `end` to the time of the recording's last tick, if that is later.
  LabelledTally(analysis::Scan& scan, PprofWriter& writer, profile::Micros& end)
      : scan_(scan), writer_(writer), end_(end) {}

  void add_tick(const profile::Tick& tick, profile::Micros time) override {
    end_ = std::max(end_, time);
    for (const profile::Sample& sample : tick.samples) {
      if (scan_.keeps(sample))
        sums_[{sample.thread, sample.state, sample.stack, sample.attributes}] +=
            {profile::in_seconds(tick.weight), tick.count};
    }
  }

  void finish() override {
    const profile::RecordingReader& reader = scan_.reader();
    analysis::StackMapper mapper(reader.stacks(), writer_.table, scan_.view());
    for (const auto& [key, weight] : sums_) {
      const auto [id, state, stack, attributes] = key;
      const profile::Thread& thread = reader.threads()[id];
      if (!scan_.view().keeps(thread)) continue;
      Labels labels{{"thread", thread.name.empty() ? std::to_string(thread.tid) : thread.name},
                    {"state", analysis::state_name(state)}};
      add_rank_labels(reader.header(), labels);
      for (const auto& [name, value] : reader.attributes()[attributes])
        labels.emplace_back(
            name, std::visit([](const auto& held) { return fmt::to_string(held); }, value));
      writer_.add_sample(mapper.copy(stack, profile::kEmptyStack), weight, labels);
    }
  }

 private:
  using Key =
      std::tuple<profile::ThreadId, profile::ThreadState, profile::StackId, profile::AttributesId>;

  analysis::Scan& scan_;
  PprofWriter& writer_;
  profile::Micros& end_;
  std::map<Key, analysis::Weight> sums_;
};

}  // namespace

bool write_pprof(analysis::Profiles& profiles, const Sink& sink) {
  PprofWriter writer(sink, std::ranges::any_of(profiles.list(), [](const auto& info) {
                       return info.header.samples_allocations;
                     }));
  profile::Micros origin{}, end{};
  analysis::scan_in_order(profiles, [&](analysis::Scan& scan) {
    origin = scan.context().origin;
    scan.add(std::make_unique<LabelledTally>(scan, writer, end));
    if (!scan.reader().header().samples_allocations) return;
    scan.add(analysis::tally_allocations(scan, [&](const auto& stacks, const auto& /*lines*/) {
      add_heap_samples(scan, stacks, writer);
    }));
  });
  analysis::for_each_other(profiles, [&](const analysis::CallTree& tree, const std::string& label) {
    analysis::StackMapper mapper(tree.stacks(), writer.table,
                                 [](const profile::Frame& frame) { return frame; });
    for (profile::StackId node = 1; node < tree.size(); ++node) {
      if (!tree.self(node).empty())
        writer.add_sample(mapper.copy(node, profile::kEmptyStack), tree.self(node),
                          {{"file", label}});
    }
  });
  const profile::Micros from = profiles.view().from.value_or(profile::Micros{});
  return writer.finish(origin + from, end - from, profiles.view().bytes);
}

}  // namespace pysample::exporting
