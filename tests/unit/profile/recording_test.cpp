#include <algorithm>
#include <fstream>
#include <map>
#include <random>
#include <sstream>

#include "catch.hpp"
#include "pysample/profile/recording_reader.hpp"
#include "pysample/profile/recording_writer.hpp"

using namespace pysample::profile;
using namespace std::chrono_literals;

namespace {

using LiveSamples = std::map<ThreadId, Sample>;
using Ticks = std::vector<std::pair<Micros, LiveSamples>>;

struct Written {
  std::string bytes;
  Header header;
  Process process;
  std::vector<Thread> threads;
  Stacks stacks;
  Ticks ticks;
  std::uint64_t missed = 0;
};

Written random_recording(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) {
    return static_cast<std::uint32_t>(random() % limit);
  };
  const auto text = [&] {
    std::string bytes(below(12), '\0');
    for (char& byte : bytes) byte = static_cast<char>(below(256));
    return bytes;
  };

  Written out;
  out.header = {text(),        text(),       Micros(random()), Micros(1 + below(9999)),
                below(2) == 0, below(2) == 0};
  if (below(2) == 0) out.header.placement = Placement{text(), text(), below(5000), below(5000), {}};
  RecordingWriter writer(out.header, [&](std::string_view bytes) { out.bytes += bytes; });
  out.process = {below(1 << 22), below(1 << 22), text(), {text(), text()}};
  writer.add_process(out.process);

  LiveSamples live;
  Micros now{};
  for (int step = 0; step < 400; ++step) {
    StackTable& table = writer.table();
    const auto any_stack = [&] { return below(table.stacks().nodes.size()); };
    const auto sample = [&](ThreadId thread) {
      live[thread] = {thread, any_stack(), static_cast<ThreadState>(below(5)), below(2) == 0};
      writer.set_sample(live[thread]);
    };
    table.push(any_stack(), table.intern({static_cast<FrameKind>(below(5)), text(), text(), text(),
                                          below(0xFFFFFFFF), below(100)}));
    const std::uint32_t action = live.empty() ? 0 : below(12);
    if (action == 0) {
      out.threads.push_back({0, random(), text()});
      sample(writer.add_thread(out.threads.back()));
    }
    const ThreadId thread = std::next(live.begin(), below(live.size()))->first;
    if (action == 1) {
      writer.end_thread(thread);
      live.erase(thread);
    }
    if (action == 2) writer.rename_thread(thread, out.threads[thread].name = text());
    if (action == 3) {
      writer.add_missed_ticks(7);
      out.missed += 7;
    }
    if (action == 4) writer.flush();
    if (action > 6) sample(thread);
    now += Micros(below(20'000));
    writer.tick(now);
    out.ticks.emplace_back(now, live);
  }
  out.stacks = writer.table().stacks();
  writer.finish({seed % 2 == 0, 5ms});
  return out;
}

Ticks read_ticks(RecordingReader& reader) {
  Ticks ticks;
  while (const auto tick = reader.next()) {
    ticks.emplace_back(tick->time, LiveSamples{});
    for (const Sample& sample : tick->samples) ticks.back().second[sample.thread] = sample;
  }
  return ticks;
}

}  // namespace

TEST_CASE("a recording reads back as it was written") {
  const unsigned seed = GENERATE(range(0U, 25U));
  CAPTURE(seed);
  const Written written = random_recording(seed);
  std::istringstream input(written.bytes);
  RecordingReader reader(input);

  CHECK((read_ticks(reader) == written.ticks));
  CHECK(reader.header() == written.header);
  CHECK(reader.processes() == std::vector{written.process});
  CHECK(reader.threads() == written.threads);
  CHECK(reader.stacks().frames == written.stacks.frames);
  CHECK(std::ranges::equal(reader.stacks().nodes, written.stacks.nodes, [](auto left, auto right) {
    return left.parent == right.parent && left.frame == right.frame;
  }));
  CHECK(reader.missed_ticks() == written.missed);
  CHECK((reader.ending() == Ending{seed % 2 == 0, 5ms}));
  CHECK(reader.damage().empty());
}

TEST_CASE("a cut or damaged recording gives a true prefix of its ticks") {
  const Written written = random_recording(99);
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::string bytes = written.bytes;
    const std::size_t at = bytes.size() / 4 + random() % (bytes.size() / 2);
    if (round % 2 == 0) {
      bytes.resize(at);
    } else {
      bytes[at] = static_cast<char>(bytes[at] ^ 0x10);
    }
    std::istringstream input(bytes);
    RecordingReader reader(input);
    const Ticks ticks = read_ticks(reader);
    CAPTURE(round, at);
    REQUIRE(!ticks.empty());
    REQUIRE(ticks.size() < written.ticks.size());
    REQUIRE(std::equal(ticks.begin(), ticks.end(), written.ticks.begin()));
    REQUIRE(!reader.ending());
  }
}

TEST_CASE("a recording is found behind a dict of any length") {
  const std::streamoff length = GENERATE(0, 1, 65'530, 65'536, 200'000);
  std::istringstream input(std::string(length, 'x') + random_recording(1).bytes);
  CHECK(find_recording(input).value_or(-1) == length);
}

TEST_CASE("a process whose exit is reported twice is counted once") {
  std::string bytes;
  RecordingWriter writer({.interval = 10ms}, [&](std::string_view more) { bytes += more; });
  const ProcessId process = writer.add_process({});
  Usage usage;
  usage[Counter::UserTime] = 500;
  usage[Counter::HasExited] = 1;
  writer.set_usage(process, usage);
  writer.set_usage(process, usage);
  writer.finish({});

  std::istringstream input(bytes);
  RecordingReader reader(input);
  read_ticks(reader);
  CHECK(reader.resources().at(process).usage.values == usage.values);
}

TEST_CASE("a newer format is refused") {
  std::string bytes = random_recording(1).bytes;
  bytes[16] = 99;
  std::istringstream input(bytes);
  CHECK_THROWS_AS(RecordingReader(input), RecordingError);
}

TEST_CASE("a file of format version 1 stays readable") {
  std::ifstream input(TEST_DATA "/version1.prof", std::ios::binary);
  input.seekg(find_recording(input).value());
  RecordingReader reader(input);
  const Ticks ticks = read_ticks(reader);

  CHECK(reader.header() == Header{"0.1.0", "node1", 1'700'000'000s, 10ms, true, false,
                                  Placement{"Open MPI", "4242", 3, 16, 1}});
  CHECK(reader.threads() == std::vector<Thread>{{0, 100, "MainThread"}, {0, 101, "helper"}});
  REQUIRE(ticks.size() == 100);
  CHECK(ticks.back().first == 1s);
  const auto path = reader.stacks().outermost_first(ticks.back().second.at(0).stack);
  CHECK(reader.stacks().frames.at(path.at(1)) ==
        Frame{FrameKind::Python, "step", "x.py", "", 12, 10});
  CHECK(reader.stacks().frames.at(path.at(2)) ==
        Frame{FrameKind::Mpi, "MPI_Bcast", "", "libmpi.so.40"});
  CHECK(reader.missed_ticks() == 2);
  CHECK((reader.ending() == Ending{true, 3ms}));
}
