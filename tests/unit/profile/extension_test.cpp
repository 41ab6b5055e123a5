// What a later or an earlier pysample may have written into a recording of the same format version.
#include <sstream>

#include "catch.hpp"
#include "chunk.hpp"
#include "pysample/profile/recording_reader.hpp"
#include "pysample/profile/recording_writer.hpp"
#include "wire.hpp"

using namespace pysample::profile;

TEST_CASE("a usage record may have fewer or more counters than this pysample knows") {
  const std::size_t written =
      GENERATE(as<std::size_t>(), kFirstFormatCounterCount, kCounterCount + 3);
  std::string bytes;
  RecordingWriter writer({}, [&](std::string_view chunk) { bytes += chunk; });
  wire::Encoder fields;
  fields.number(writer.add_process({}));
  writer.flush();
  for (std::size_t id = 0; id < written; ++id) fields.change(0, 100 + id);
  std::istringstream input(
      bytes + chunk::pack(wire::Encoder().tag(wire::Tag::Usage).block(fields.bytes()).bytes()));

  RecordingReader reader(input);
  CHECK_FALSE(reader.next());
  CHECK(reader.damage().empty());
  CHECK(reader.counter_count() == std::min(written, kCounterCount));
  // These ids are part of the format, wherever the counters stand in the table.
  const Usage& usage = reader.resources().at(0).usage;
  CHECK(usage[Counter::ContextSwitches] == 104);
  CHECK(usage[Counter::BytesRead] == 107);
  CHECK(usage[Counter::PeakResidentKiB] == 113);
}

TEST_CASE("a sample keeps its attributes, and equal sets are stored once") {
  const Attributes attributes{{"peer", -1}, {"method", "Comm.recv"}};
  std::stringstream file;
  RecordingWriter writer({}, [&](std::string_view chunk) { file << chunk; });
  const ThreadId thread = writer.add_thread({writer.add_process({})});
  const AttributesId id = writer.intern(attributes);
  CHECK(writer.intern(attributes) == id);
  CHECK(writer.intern({}) == kNoAttributes);
  for (const AttributesId each : {id, kNoAttributes}) {
    writer.set_sample({.thread = thread, .holds_gil = true, .attributes = each});
    writer.tick({});
  }
  writer.finish({});

  RecordingReader reader(file);
  std::vector<Attributes> seen;
  while (const auto tick = reader.next()) {
    CHECK(tick->samples[0].holds_gil);
    seen.push_back(reader.attributes().at(tick->samples[0].attributes));
  }
  CHECK((seen == std::vector{attributes, Attributes()}));
}

TEST_CASE("sets of attributes beyond the limit are left out") {
  RecordingWriter writer({}, [](std::string_view) {});
  AttributesId last = kNoAttributes;
  for (std::size_t set = 0; set < kMaxAttributeSets; ++set)
    last = writer.intern({{"n", static_cast<std::int64_t>(set)}});
  CHECK(last == kMaxAttributeSets);
  CHECK(writer.intern({{"one", "more"}}) == kNoAttributes);
}

TEST_CASE("a tick counts for those that were skipped before it, in the file and in the totals") {
  std::stringstream file;
  RecordingWriter writer({}, [&](std::string_view chunk) { file << chunk; });
  const StackId stack = writer.table().push(kEmptyStack, writer.table().intern({}));
  writer.set_sample({writer.add_thread({writer.add_process({})}), stack});
  writer.tick(Micros(80), 7);
  writer.tick(Micros(90));
  writer.finish({});
  CHECK(writer.totals()->of(stack).runnable.samples == 9);

  RecordingReader reader(file);
  CHECK(reader.next().value_or(Tick{}).count == 8);
  CHECK(reader.next().value_or(Tick{.count = 0}).count == 1);
}
