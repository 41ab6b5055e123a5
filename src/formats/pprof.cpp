#include <zlib.h>

#include <protozero/pbf_writer.hpp>

#include "pysample/analysis/stack_copier.hpp"
#include "pysample/formats/exports.hpp"
#include "pysample/formats/labels.hpp"
#include "pysample/formats/text.hpp"

namespace pysample::formats {
namespace {

using protozero::pbf_writer;
using Labels = std::vector<std::pair<const char*, std::string>>;

// The fields of pprof's Profile message.
enum Field : protozero::pbf_tag_type {
  kSampleType = 1,
  kSample = 2,
  kLocation = 4,
  kFunction = 5,
  kString = 6,
  kTime = 9,
  kDuration = 10
};

// A repeated field may come in pieces, so the message is compressed as it is made.
class Gzip {
 public:
  explicit Gzip(const Sink& sink) : sink_(sink) {
    constexpr int kWithGzipHeader = 16;
    if (deflateInit2(&stream_, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + kWithGzipHeader, 8,
                     Z_DEFAULT_STRATEGY) != Z_OK)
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
  explicit PprofWriter(const Sink& sink) : gzip_(sink) { text(""); }

  void add_sample(profile::StackId stack, const analysis::Weight& weight, const Labels& labels) {
    std::vector<std::uint64_t> locations;
    for (; stack != profile::kEmptyStack; stack = table.stacks().nodes[stack].parent)
      locations.push_back(table.stacks().nodes[stack].frame + 1);
    const std::array values{static_cast<std::int64_t>(weight.samples),
                            static_cast<std::int64_t>(std::min(weight.seconds * 1e9 + 0.5, 9e18))};
    std::vector<std::pair<std::int64_t, std::int64_t>> texts;
    for (const auto& [key, value] : labels) texts.emplace_back(text(key), text(value));
    {
      pbf_writer sample(profile_, kSample);
      sample.add_packed_uint64(1, locations.begin(), locations.end());
      sample.add_packed_int64(2, values.begin(), values.end());
      for (const auto& [key, value] : texts) add_pair(sample, 3, key, value);
    }
    has_samples_ = true;
    if (bytes_.size() > 1 << 20) gzip_.write(bytes_, Z_NO_FLUSH);
  }

  bool finish(profile::Micros start, profile::Micros duration) {
    if (!has_samples_) return false;
    add_pair(profile_, kSampleType, text("samples"), text("count"));
    add_pair(profile_, kSampleType, text("wall"), text("nanoseconds"));
    add_locations();
    profile_.add_int64(kTime, std::chrono::nanoseconds(start).count());
    profile_.add_int64(kDuration, std::chrono::nanoseconds(duration).count());
    gzip_.write(bytes_, Z_FINISH);
    return true;
  }

  profile::StackTable table;

 private:
  static void add_pair(pbf_writer& parent, protozero::pbf_tag_type field, std::int64_t first,
                       std::int64_t second) {
    pbf_writer pair(parent, field);
    pair.add_int64(1, first);
    pair.add_int64(2, second);
  }

  // Not while a message is open, since it may write one.
  std::int64_t text(const std::string& value) {
    const auto [entry, is_new] = texts_.try_emplace(value, std::ssize(texts_));
    if (is_new) profile_.add_string(kString, printable(value));
    return entry->second;
  }

  void add_locations() {
    std::map<std::tuple<std::int64_t, std::int64_t, std::uint32_t>, std::int64_t> functions;
    std::uint64_t location_id = 0;
    for (const profile::Frame& frame : table.stacks().frames) {
      const auto name = text(display_name(frame));
      const auto file = text(frame.file.empty() ? frame.library : frame.file);
      const auto [entry, is_new] =
          functions.try_emplace({name, file, frame.first_line}, std::ssize(functions) + 1);
      if (is_new) {
        pbf_writer function(profile_, kFunction);
        function.add_int64(1, entry->second);
        function.add_int64(2, name);
        function.add_int64(4, file);
        function.add_int64(5, frame.first_line);
      }
      pbf_writer location(profile_, kLocation);
      location.add_uint64(1, ++location_id);
      add_pair(location, 4, entry->second, frame.line);
    }
  }

  Gzip gzip_;
  std::string bytes_;
  pbf_writer profile_{bytes_};
  std::map<std::string, std::int64_t> texts_;
  bool has_samples_ = false;
};

}  // namespace

bool write_pprof(Inputs& inputs, const Sink& sink) {
  PprofWriter writer(sink);
  const analysis::View& view = inputs.view();
  profile::Micros origin{}, end{};
  const auto add_recording = [&](profile::RecordingReader& reader,
                                 const analysis::Context& context) {
    std::map<std::tuple<profile::ThreadId, profile::ThreadState, profile::StackId>,
             analysis::Weight>
        sums;
    analysis::SampleFilter filter(reader.stacks(), view);
    origin = context.origin;
    while (const auto tick = reader.next()) {
      const auto time = analysis::time_in_view(reader, *tick, context, view);
      if (!time) continue;
      end = std::max(end, *time);
      for (const profile::Sample& sample : tick->samples) {
        if (filter.keeps(sample))
          sums[{sample.thread, sample.state, sample.stack}] +=
              {profile::in_seconds(tick->weight), 1};
      }
    }
    analysis::StackCopier copier(reader.stacks(), writer.table, view);
    for (const auto& [key, weight] : sums) {
      const auto [id, state, stack] = key;
      const profile::Thread& thread = reader.threads()[id];
      if (!view.keeps(thread)) continue;
      Labels labels{{"thread", thread.name.empty() ? std::to_string(thread.tid) : thread.name},
                    {"state", state_name(state)}};
      if (const auto& placement = reader.header().placement) {
        labels.emplace_back("rank", std::to_string(placement->rank));
        if (!placement->job.empty()) labels.emplace_back("job", placement->job);
      }
      writer.add_sample(copier.copy(stack, profile::kEmptyStack), weight, labels);
    }
  };
  inputs.for_each(add_recording, [&](const analysis::CallTree& tree, const std::string& label) {
    analysis::StackCopier copier(tree.stacks(), writer.table,
                                 [](const profile::Frame& frame) { return frame; });
    for (profile::StackId node = 1; node < tree.size(); ++node) {
      if (!tree.self(node).empty())
        writer.add_sample(copier.copy(node, profile::kEmptyStack), tree.self(node),
                          {{"file", label}});
    }
  });
  const profile::Micros from = view.from.value_or(profile::Micros{});
  return writer.finish(origin + from, end - from);
}

}  // namespace pysample::formats
