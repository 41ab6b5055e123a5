// One made-up thread, taken through whole samples.
#include "thread_sampler.hpp"

#include "catch.hpp"
#include "cpython/fake_python.hpp"
#include "fake_address_space.hpp"

using namespace pysample;
using namespace pysample::capture;
using namespace std::chrono_literals;
using os::Address;

namespace {

constexpr pid_t kTid = 100;
constexpr Address kLibraries = 0x4000'0000;

// Python's structures lie below kLibraries, and the libraries and the stack above.
class Space final : public os::AddressSpace, public os::Memory {
 public:
  Space(os::Memory& python, fake::AddressSpace& code) : python_(python), code_(code) {}

  std::size_t read_some(Address address, void* target, std::size_t size) override {
    return (address < kLibraries ? python_ : code_.memory()).read_some(address, target, size);
  }
  std::size_t read_pieces(std::span<const iovec> local, std::span<const iovec> remote) override {
    if (remote.size() > 1) copies_ascend.push_back(remote[0].iov_base < remote[1].iov_base);
    return Memory::read_pieces(local, remote);
  }
  os::Memory& memory() override { return *this; }
  std::optional<std::vector<os::Mapping>> read_code_mappings() override {
    return code_.read_code_mappings();
  }
  [[nodiscard]] TimePoint now() const override { return code_.time += 1s; }
  [[nodiscard]] const os::Files& files() const override { return code_.files(); }
  bool post(FileWork task) override { return code_.post(std::move(task)); }

  std::vector<bool> copies_ascend;

 private:
  os::Memory& python_;
  fake::AddressSpace& code_;
};

struct FakeThread final : ThreadControl {
  explicit FakeThread(os::Memory& process) : live(process) {}

  [[nodiscard]] Clock::time_point now() const override { return time; }
  os::Memory& memory() override { return live; }
  std::optional<os::Schedule> schedule() override {
    time += schedule_time;
    return os::Schedule{.slices = slices, .is_estimated = is_estimated};
  }
  std::optional<os::ThreadContext> blocked_at() override { return blocked; }
  os::ThreadStatus status() override { return {blocked ? 'S' : letter}; }
  std::vector<pid_t> children() override { return child_ids; }
  std::string kernel_name() override { return "fake"; }
  Hold hold_core(bool /*any_core*/) override { return hold; }
  os::Tracer::Request request_stop(const std::function<bool()>& is_still_safe) override {
    if (before_stop) std::exchange(before_stop, {})();
    if (!is_still_safe()) return os::Tracer::Request::Withdrawn;
    if (after_check) std::exchange(after_check, {})();
    ++stops;
    return os::Tracer::Request::Sent;
  }
  [[nodiscard]] Snapshots snapshots() const override { return permission; }
  bool request_snapshot() override { return awaits_snapshot = true; }
  SnapshotState take_snapshot(os::Snapshot& taken) override {
    if (!snapshot) return SnapshotState::InKernel;
    const auto bytes = snapshot->copy().bytes;
    taken = {snapshot->registers, {bytes.begin(), bytes.end()}};
    return SnapshotState::Taken;
  }
  void end_snapshot() override { awaits_snapshot = false; }
  void rest() override {}

  os::Memory& live;
  Clock::time_point time{1h};
  std::uint64_t slices = 1;
  bool is_estimated = false;
  std::optional<os::ThreadContext> blocked;
  char letter = 'R';
  Clock::duration schedule_time{};
  std::vector<pid_t> child_ids;
  Hold hold = Hold::PinnedHere;
  std::function<void()> before_stop, after_check;
  int stops = 0;
  Snapshots permission = Snapshots::Forbidden;
  bool awaits_snapshot = false;
  std::optional<fake::Stack> snapshot;
};

// Its thread holds the GIL in a function `work`, at a call.
struct Program {
  explicit Program(int minor_version = 11) : python(minor_version) {
    auto owned_space = std::make_unique<Space>(python.memory, code);
    space = owned_space.get();
    auto modules = std::make_unique<native::ModuleMap>(*space);
    modules->refresh();
    cpython::Runtime runtime = python.runtime;
    runtime.own_modules = {runtime.module = modules->find(libpython.function("eval"))};
    runtime.eval_loop = libpython.function("eval");
    // Clang 14 cannot make an aggregate with make_unique.
    // NOLINTNEXTLINE(modernize-make-unique)
    target.reset(new Target{kTid,
                            kTid,
                            std::move(owned_space),
                            std::move(modules),
                            runtime,
                            {python.memory.allocate()}});
    target->python.states().set_live_threads({kTid});
    process.emplace(ProcessContext{.target = *target, .may_stop = true});
    auto control = std::make_unique<FakeThread>(*space);
    thread = control.get();
    sampler.emplace(ThreadIds{kTid, kTid}, std::move(control), context, *process);
    python.give_gil(state);
  }

  void drop_gil() { python.memory.write(python.runtime.gil_holder, 0); }
  void call(const std::string& name, const fake::Library& library) {
    python.set_slot(frame, python.inner_slot(), python.add_built_in(name, library.function(name)));
  }
  // Puts the native stack in memory too. `inner` are the calls beneath the eval loop.
  fake::Stack run_in(std::vector<fake::Call> inner = {}) {
    inner.insert(inner.end(), {libpython.call("eval"), libpython.call("start")});
    fake::Stack stack(inner, fake::Stack::kUsualStart - 16 * inner.size());
    code.memory().write(stack.start, stack.bytes);
    code.memory().write(fake::Stack::kUsualStart, std::string(8, '\0'));
    return stack;
  }
  void tick() {
    ++context.tick;
    context.tick_time = thread->time += 10ms;
    ++thread->slices;
    target->stack_hashes = {};
    REQUIRE(sampler->check_for_change());
    sampler->begin_sample();
  }
  void stop() {
    ++thread->slices;
    sampler->take_stop(os::ThreadContext{run_in().registers}, [] {});
  }

  [[nodiscard]] RawStack last_stack() const {
    const auto& updates = context.batch.updates;
    const auto found = std::find_if(updates.rbegin(), updates.rend(), [](const Update& update) {
      return update.kind == Update::Kind::Stack;
    });
    REQUIRE(found != updates.rend());
    return found->stack;
  }
  [[nodiscard]] std::string innermost_python() const {
    return context.batch.python_frames.at(last_stack().python.start).function->name;
  }
  [[nodiscard]] Address innermost_native() const {
    REQUIRE(last_stack().native.count > 0);
    return context.batch.native_frames.at(last_stack().native.start).location.function;
  }

  testing::FakePython python;
  testing::FakePython::Thread state = python.add_thread(kTid);
  Address frame = python.call_from_c(state, python.add_code("work"));
  fake::AddressSpace code;
  fake::Library libpython =
      code.load("/lib/libpython3.11.so", kLibraries,
                {.build_id = "py", .functions = {"start", "eval", "write", "getrandom"}});
  fake::Library extension = code.load("/app/solver.so", 2 * kLibraries,
                                      {.build_id = "ext", .functions = {"solve", "relax", "mesh"}});
  Space* space = nullptr;
  std::unique_ptr<Target> target;
  TickContext context{};
  std::optional<ProcessContext> process;
  FakeThread* thread = nullptr;
  std::optional<ThreadSampler> sampler;
};

}  // namespace

TEST_CASE_METHOD(Program, "A thread that runs bytecode is stopped for its native frames") {
  tick();
  REQUIRE(thread->stops == 1);
  stop();
  CHECK(innermost_python() == "work");
  CHECK(innermost_native() == libpython.function("eval"));
  CHECK_FALSE(sampler->sample().is_under_way());
}

TEST_CASE_METHOD(Program, "A stop that a disk wait delays is no wait for a CPU") {
  const bool is_in_disk_wait = GENERATE(false, true);
  tick();
  thread->letter = is_in_disk_wait ? 'D' : 'R';
  ++context.tick;
  context.tick_time = thread->time += 10ms;
  CHECK_FALSE(sampler->check_for_change());
  stop();
  CHECK(context.batch.updates.back().state ==
        (is_in_disk_wait ? profile::ThreadState::DiskWait : profile::ThreadState::WaitingForCpu));
}

TEST_CASE_METHOD(Program, "A child is found that a thread starts while its sample is under way") {
  thread->hold = ThreadControl::Hold::Pending;
  tick();
  REQUIRE(sampler->changed_children().empty());

  ++thread->slices;
  thread->child_ids = {kTid + 1};
  thread->blocked = os::ThreadContext{run_in().registers};
  sampler->observe(Observation::Woken);
  REQUIRE_FALSE(sampler->check_for_change());
  CHECK(sampler->changed_children() == thread->child_ids);
}

TEST_CASE_METHOD(Program, "A thread in a system call shows its built-in and is not stopped") {
  const std::string name = GENERATE("write", "getrandom");
  call(name, libpython);
  if (name == "write") drop_gil();
  tick();
  CHECK(thread->stops == 0);
  CHECK(last_stack().native_is_unread);
  CHECK(innermost_python() == "work");
  CHECK(innermost_native() == libpython.function(name));
}

TEST_CASE_METHOD(Program, "Slow last checks allow a stop only on a machine that is always slow") {
  const bool is_always_slow = GENERATE(false, true);
  thread->hold = ThreadControl::Hold::Held;
  thread->schedule_time = is_always_slow ? 300us : 15us;
  thread->before_stop = [this] { thread->schedule_time = 300us; };
  tick();
  CHECK(thread->stops == (is_always_slow ? 1 : 0));
  CHECK(sampler->sample().is_under_way() == is_always_slow);
}

TEST_CASE_METHOD(Program, "A thread that enters a system call after the look is not stopped") {
  thread->hold = GENERATE(ThreadControl::Hold::PinnedHere, ThreadControl::Hold::Held);
  thread->before_stop = [this] {
    ++thread->slices;
    // A thread that is not pinned can run on another core, which does not delay the capture thread.
    if (thread->hold == ThreadControl::Hold::PinnedHere) thread->time += 50us;
    call("write", libpython);
    drop_gil();
  };
  tick();
  CHECK(thread->stops == 0);
  CHECK(innermost_native() == libpython.function("write"));
}

TEST_CASE_METHOD(Program, "Only a package's own folder makes its code numerical") {
  const bool is_package = GENERATE(false, true);
  const fake::Library library =
      code.load(is_package ? "/env/site-packages/numpy/core.so" : "/envs/numpy/site-packages/io.so",
                3 * kLibraries, {.build_id = "np", .functions = {"run"}});
  target->modules->refresh();
  call("run", library);
  tick();
  CHECK(thread->stops == (is_package ? 1 : 0));
}

TEST_CASE_METHOD(Program, "A thread whose core cannot be held is not stopped") {
  thread->hold = ThreadControl::Hold::Impossible;
  tick();
  CHECK(thread->stops == 0);
  CHECK(innermost_python() == "work");
}

TEST_CASE_METHOD(Program, "A blocked thread is read where it waits") {
  thread->blocked = os::ThreadContext{run_in({libpython.call("write")}).registers};
  tick();
  CHECK(thread->stops == 0);
  CHECK(innermost_native() == libpython.function("write"));
  CHECK(context.batch.updates.back().state == profile::ThreadState::Sleeping);
}

TEST_CASE_METHOD(Program, "The look's copy serves the stop only if the thread has not run since") {
  // The first sample teaches where the native stack lies.
  tick();
  stop();
  tick();
  const auto copy_number = context.copier.copy_number();
  stop();
  CHECK(context.copier.copy_number() == copy_number);

  thread->after_check = [this] {
    ++thread->slices;
    thread->time += 50us;
    python.call_from_python(state, python.add_code("later"));
  };
  tick();
  stop();
  CHECK(innermost_python() == "later");
}

TEST_CASE_METHOD(Program, "Looks at a moving thread copy in opposite orders, to tear differently") {
  thread->hold = ThreadControl::Hold::Impossible;
  tick();
  space->copies_ascend.clear();
  tick();
  CHECK(space->copies_ascend == std::vector{true, false});
}

TEST_CASE_METHOD(Program, "Without schedstat, a thread that has gone to sleep is not stopped") {
  thread->is_estimated = true;
  thread->hold = ThreadControl::Hold::Held;
  thread->before_stop = [this] { thread->blocked = os::ThreadContext{run_in().registers}; };
  tick();
  CHECK(thread->blocked);
  CHECK(thread->stops == 0);
}

// From 3.11, a Python frame points into the eval loop's C frame, which the made-up stack lacks.
struct ProgramWithoutAnchors : Program {
  ProgramWithoutAnchors() : Program(9) {}
};

TEST_CASE_METHOD(ProgramWithoutAnchors,
                 "A snapshot counts only while the thread is still in the same call") {
  thread->permission = Snapshots::Allowed;
  call("solve", extension);
  drop_gil();
  tick();
  REQUIRE(thread->awaits_snapshot);
  thread->snapshot = run_in({extension.call("relax"), extension.call("solve")});
  bool matches = false;
  SECTION("It has moved on within the call") {
    run_in({extension.call("mesh"), extension.call("solve", 12)});
    matches = true;
  }
  SECTION("It has stayed in the kernel") { thread->snapshot.reset(); }
  SECTION("It is in another Python function") {
    python.call_from_python(state, python.add_code("later"));
  }
  SECTION("The snapshot is of another call that came in between") {
    thread->snapshot = run_in({extension.call("relax"), extension.call("mesh")});
    code.memory().write(thread->snapshot->start + 16, "other!!!");
  }
  SECTION("The snapshot is of bytecode that came in between") { thread->snapshot = run_in(); }
  sampler->observe(Observation::Woken);

  CHECK(thread->stops == 0);
  CHECK_FALSE(thread->awaits_snapshot);
  CHECK(innermost_python() == "work");
  CHECK(last_stack().native_is_unread == !matches);
  CHECK(innermost_native() == extension.function(matches ? "relax" : "solve"));
}
