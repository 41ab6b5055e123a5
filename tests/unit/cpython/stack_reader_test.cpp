#include "catch.hpp"
#include "fake_python.hpp"

using namespace pysample::cpython;
using namespace pysample::testing;

namespace {

using Names = std::vector<std::string>;

constexpr pid_t kParent = 100;
constexpr pid_t kChild = 101;

// A path so long that a few hundred functions reach the limit.
const std::string& long_path() {
  static const std::string path(10'000, 'p');
  return path;
}

}  // namespace

TEST_CASE("a whole stack is read, innermost first") {
  const int minor = GENERATE(8, 11, 12);
  CAPTURE(minor);
  FakePython python(minor);
  auto thread = python.add_thread(kParent);
  auto other = python.add_thread(kChild);
  python.call_from_c(thread, python.add_code("main", "app.py", 10));
  python.call_from_python(thread, python.add_code("order", "app.py", 20));
  python.call_from_c(thread, python.add_code("key", "keys.py", 30));
  python.call_from_c(other, python.add_code("wait"));
  python.give_gil(thread);

  const PythonStack stack = python.read(kParent);
  REQUIRE(names_of(stack) == Names{"key", "order", "main"});
  CHECK(*stack.frames[0].function == PythonFunction{"key", "keys.py", 30});
  CHECK(stack.frames[0].line == 31);
  CHECK(stack.frames[2].line == 11);
  CHECK(stack.instruction == python.inner_call());
  CHECK(stack.holds_gil);
  CHECK_FALSE(stack.has_idle_frame);
  // From 3.11, the frames that one call of the eval loop runs have the same anchor.
  CHECK(stack.frames[1].anchor == stack.frames[2].anchor);
  CHECK((stack.frames[0].anchor != stack.frames[1].anchor) == (minor >= 11));

  CHECK(names_of(python.read(kChild)) == Names{"wait"});
  CHECK_FALSE(python.read(kChild).holds_gil);
  CHECK(python.read(kChild + 1).frames.empty());
}

TEST_CASE("a torn chain of frames is refused") {
  const int minor = GENERATE(8, 11, 12);
  CAPTURE(minor);
  FakePython python(minor);
  auto thread = python.add_thread(kParent);
  python.call_from_c(thread, python.add_code("main"));
  const Address frame = python.call_from_python(thread, python.add_code("work"));
  REQUIRE_FALSE(python.is_refused(kParent));

  SECTION("a link to unreadable memory") {
    python.memory.write(frame + python.layout.frame.previous, 8);
  }
  SECTION("a frame whose code is another kind of object") {
    python.memory.write(frame + python.layout.frame.code, python.add_str("text"));
  }
  CHECK(python.is_refused(kParent));
}

TEST_CASE("from 3.11, a run of the eval loop that is half made is refused") {
  const int minor = GENERATE(11, 12);
  CAPTURE(minor);
  FakePython python(minor);
  const Layout& layout = python.layout;
  auto thread = python.add_thread(kParent);
  const Address outermost = python.call_from_c(thread, python.add_code("main"));
  python.call_from_python(thread, python.add_code("order"));
  const Address outer_cframe = thread.cframe;
  python.call_from_c(thread, python.add_code("key"));
  const Address code = python.add_code("compare");
  const Address frame = python.call_from_python(thread, code);
  REQUIRE_FALSE(python.is_refused(kParent));

  SECTION("a frame that is not yet linked to its caller") {
    python.memory.write(frame + layout.frame.previous, 0);
  }
  SECTION("a _PyCFrame that is not yet filled") {
    python.memory.write(thread.cframe + layout.cframe.frame, 0);
  }
  SECTION("an outer run that is at another frame") {
    python.memory.write(outer_cframe + layout.cframe.frame, outermost);
  }
  SECTION("an instruction outside the frame's code") { python.set_instruction(frame, code, 1000); }
  CHECK(python.is_refused(kParent));
}

TEST_CASE("a circle of frames ends at the limit of depth") {
  FakePython python(GENERATE(8, 11, 12));
  auto thread = python.add_thread(kParent);
  python.call_from_c(thread, python.add_code("main"));
  const Address frame = python.call_from_python(thread, python.add_code("work"));
  python.memory.write(frame + python.layout.frame.previous, frame);

  const PythonStack stack = python.read(kParent);
  CHECK(stack.too_deep);
  CHECK(stack.frames.size() == kMaxPythonFrames);
}

TEST_CASE("a new code object at an old address gets its own name") {
  const int minor = GENERATE(8, 11, 12);
  CAPTURE(minor);
  FakePython python(minor);
  auto thread = python.add_thread(kParent);
  const Address code = python.add_code("old", "<string>");
  python.call_from_c(thread, code);
  FrameHistory history;
  // Code from a file would be trusted after this many samples.
  for (int sample = 0; sample < 100; ++sample) python.read(kParent, &history);
  const PythonStack before = python.read(kParent, &history);

  python.replace_code(code, "new", python.bytecode());
  CHECK(names_of(python.read(kParent, &history)) == Names{"new"});
  CHECK(names_of(before) == Names{"old"});
}

TEST_CASE("a name from a torn copy does not stay with the code object") {
  FakePython python(GENERATE(8, 11, 12));
  auto thread = python.add_thread(kParent);
  const Address code = python.add_code("new");
  python.call_from_c(thread, code);
  // The name's page was copied before the code object was made, and the object's page after.
  const Address name = python.memory.pointer(code + python.layout.code.name);
  python.write_str(name, "old");
  REQUIRE(names_of(python.read(kParent)) == Names{"old"});

  python.write_str(name, "new");
  CHECK(names_of(python.read(kParent)) == Names{"new"});
}

TEST_CASE("even trusted code is checked again in the end") {
  FakePython python(GENERATE(8, 11, 12));
  auto thread = python.add_thread(kParent);
  const Address code = python.add_code("old");
  python.call_from_c(thread, code);
  FrameHistory history;
  for (int sample = 0; sample < 200; ++sample) python.read(kParent, &history);

  python.replace_code(code, "new", python.bytecode());
  for (int sample = 0; sample < 200; ++sample) python.read(kParent, &history);
  CHECK(names_of(python.read(kParent, &history)) == Names{"new"});
}

TEST_CASE("functions are retired when a program keeps generating code") {
  FakePython python(GENERATE(8, 11, 12));
  auto thread = python.add_thread(kParent);
  const Address code = python.add_code("first", long_path());
  python.call_from_c(thread, code);
  const std::size_t most = FunctionSet::kFirstLimitBytes / long_path().size() + 1;

  int made = 0;
  for (int round = 0; round < 3; ++round) {
    const PythonStack oldest = python.read(kParent);
    const Names names = names_of(oldest);
    std::size_t count = 0;
    for (; !python.reader.has_too_many_functions() && count <= most; ++count) {
      python.replace_code(code, "made" + std::to_string(++made), python.bytecode());
      python.read(kParent);
    }
    CHECK(count < most);
    CHECK(count > most / 2);

    const PythonFunction* newest = python.read(kParent).frames.at(0).function;
    const std::shared_ptr<void> owner = python.reader.retire_functions();
    CHECK(owner.use_count() == 1);
    CHECK_FALSE(python.reader.has_too_many_functions());
    CHECK(names_of(oldest) == names);
    const PythonFunction* again = python.read(kParent).frames.at(0).function;
    CHECK(again != newest);
    CHECK(*again == *newest);
  }
}

TEST_CASE("functions that stay in use are retired only once") {
  FakePython python(12);
  auto thread = python.add_thread(kParent);
  python.call_from_c(thread, python.add_code("main"));
  const std::size_t count = 3 * FunctionSet::kFirstLimitBytes / long_path().size();
  for (std::size_t index = 0; index < count; ++index) {
    python.call_from_python(thread, python.add_code(std::to_string(index), long_path()));
  }

  int retirements = 0;
  for (int sample = 0; sample < 5; ++sample) {
    python.read(kParent);
    if (!python.reader.has_too_many_functions()) continue;
    python.reader.retire_functions().reset();
    ++retirements;
  }
  CHECK(retirements == 1);
}

TEST_CASE("a thread is never named from a frame that it has left") {
  const int minor = GENERATE(8, 11, 12);
  CAPTURE(minor);
  FakePython python(minor);
  auto thread = python.add_thread(kChild);
  const Address frame = python.call_from_c(thread, python.add_code("_bootstrap", "threading.py"));
  const Address self = frame + python.layout.frame.locals;
  python.memory.write(self, python.add_instance("_name", python.add_str("older")));
  const Address newer = python.add_instance("_name", python.add_str("newer"));
  const PythonStack stack = python.read(kChild);
  REQUIRE(python.reader.thread_name(python.memory, kChild, stack) == "older");

  SECTION("it has returned from the frame") {
    python.return_from_all(thread);
    python.memory.write(self, newer);
  }
  SECTION("it returns just as the frame is read") {
    python.memory.before_read = [&](Address address) {
      if (address < frame || address > self) return;
      python.return_from_all(thread);
      python.memory.write(self, newer);
    };
  }
  SECTION("a newer thread has its state too") {
    python.set_pthread(thread, kChild + 1);
    python.memory.write(self, newer);
  }
  if (minor >= 11) {
    SECTION("a newer thread has its state and its pthread_t too") {
      python.set_stated_tid(thread, kChild + 1);
      python.memory.write(self, newer);
    }
  }
  CHECK(python.reader.thread_name(python.memory, kChild, stack).empty());
}

TEST_CASE("a starting thread's frames are never lent to its parent") {
  const int minor = GENERATE(11, 12);
  CAPTURE(minor);
  FakePython python(minor);
  auto parent = python.add_thread(kParent);
  python.call_from_c(parent, python.add_code("main"));

  // The states are walked when the child has put its pthread_t in its state, but not yet its id.
  auto child = python.add_thread(kChild);
  python.set_stated_tid(child, kParent);
  REQUIRE(names_of(python.read(kParent)) == Names{"main"});
  REQUIRE(python.reader.states().of(kParent).size() == 2);

  python.set_stated_tid(child, kChild);
  python.call_from_c(child, python.add_code("run"));
  CHECK(names_of(python.read(kParent)) == Names{"main"});
  CHECK(names_of(python.read(kChild)) == Names{"run"});
}
