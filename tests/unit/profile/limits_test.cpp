// The writer's bounds, which keep its memory small and its files within the reader's limits.
#include <sstream>

#include "catch.hpp"
#include "pysample/profile/recording_reader.hpp"
#include "pysample/profile/recording_writer.hpp"

using namespace pysample::profile;

namespace {

struct OneThread {
  OneThread() { writer.add_thread({writer.add_process({1}), 1}); }

  void sample(const std::vector<FrameId>& frames) {
    writer.set_sample({0, writer.intern_stack(frames)});
    writer.tick(Micros(++ticks));
  }
  FrameId frame(const std::string& name) {
    return writer.table().intern({FrameKind::Python, name});
  }
  // Reads the whole file, and gives the names in its last sample.
  std::vector<std::string> last_stack() {
    std::istringstream input(bytes);
    RecordingReader reader(input);
    StackId stack = kEmptyStack;
    int count = 0;
    for (; const auto tick = reader.next(); ++count) stack = tick->samples[0].stack;
    CHECK(reader.damage().empty());
    CHECK(count == ticks);
    std::vector<std::string> names;
    for (const FrameId id : reader.stacks().outermost_first(stack))
      names.push_back(reader.stacks().frames[id].name);
    return names;
  }

  std::string bytes;
  RecordingWriter writer{{}, [this](std::string_view chunk) { bytes += chunk; }};
  int ticks = 0;
};

}  // namespace

TEST_CASE_METHOD(OneThread, "A full table keeps known stacks whole, and new ones' inner frames") {
  std::vector<FrameId> frames(50'000, frame("recursion"));
  for (int stack = 0; stack < 61; ++stack) {
    frames.front() = frame(std::to_string(stack));
    sample(frames);
  }
  const bool is_known = GENERATE(true, false);
  frames.front() = frame(is_known ? "0" : "new");
  sample(frames);
  CHECK(writer.table().stacks().nodes.size() < 3'100'000);
  writer.finish({true});
  const std::vector<std::string> names = last_stack();
  CHECK(names.size() == (is_known ? 50'000 : 17));
  CHECK(names.front() == (is_known ? "0" : "[too many different stacks]"));
  CHECK(names.back() == "recursion");
}

TEST_CASE_METHOD(OneThread, "Frames without end become one note") {
  for (int name = 0; name < 1200; ++name)
    sample({frame("main"), frame(std::to_string(name) + std::string(60'000, 'x'))});
  writer.finish({true});
  CHECK(last_stack() == std::vector<std::string>{"main", "[too many different frames]"});
}

TEST_CASE_METHOD(OneThread, "Processes without end stop the writer before the reader's limit") {
  sample({frame("main")});
  const auto add_many = [&] {
    for (int count = 0; count < 1000; ++count)
      writer.add_process({.pid = 2, .command = {std::string(60'000, 'x')}});
  };
  CHECK_THROWS_AS(add_many(), RecordingError);
  CHECK(last_stack() == std::vector<std::string>{"main"});
}
