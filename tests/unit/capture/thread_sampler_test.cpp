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

// A station whose core and schedule the test sets.
struct FakeStation final : Station {
  FakeStation(const Options& options, unsigned its_core) : Station(options, true), core(its_core) {}

  [[nodiscard]] unsigned present_core() const override { return core; }
  std::optional<std::chrono::nanoseconds> wait_for_core() override {
    return wait_of_one_wakeup({.slices = 7}, awake);
  }

  unsigned core;
  os::Schedule awake{.slices = 8};
};

struct FakeThread final : ThreadControl {
  FakeThread(os::Memory& process, Station& its_station) : live(process), station(&its_station) {}

  [[nodiscard]] Clock::time_point now() const override { return time; }
  os::Memory& memory() override { return live; }
  std::optional<os::Schedule> schedule() override {
    time += schedule_time;
    return os::Schedule{.on_cpu = on_cpu, .slices = slices, .is_estimated = is_estimated};
  }
  std::optional<os::ThreadContext> blocked_at() override { return blocked; }
  os::ThreadStatus status() override { return {blocked ? 'S' : 'R'}; }
  std::vector<pid_t> children() override { return child_ids; }
  std::string kernel_name() override { return "fake"; }
  std::optional<std::chrono::nanoseconds> process_cpu_time() override { return on_cpu + others; }
  unsigned core() override { return its_core; }
  std::optional<std::uint64_t> moves_by_sleep() override { return sleeps; }
  Station* station_for_look(unsigned /*core*/) override { return station; }
  Station* station_for_stop(unsigned /*core*/) override { return station; }
  [[nodiscard]] bool may_have_snapshots() const override { return has_snapshots; }
  bool request_snapshot(const Station& /*listener*/) override {
    return awaits_snapshot = has_snapshots;
  }
  bool request_snapshot_at(Clock::time_point when, const Station& /*listener*/) override {
    snapshot_time = when;
    return awaits_snapshot = true;
  }
  SnapshotState take_snapshot(os::Snapshot& taken, bool /*is_due*/) override {
    if (!snapshot) return SnapshotState::InKernel;
    const auto bytes = snapshot->copy().bytes;
    taken = {snapshot->registers, {bytes.begin(), bytes.end()}, false, 0};
    snapshot.reset();
    return SnapshotState::Taken;
  }
  void end_snapshot() override { awaits_snapshot = false; }
  bool set_alarm(const Station& /*listener*/) override {
    ++alarms_set;
    return has_alarm = true;
  }
  void turn_alarm_off() override { has_alarm = false; }
  bool may_have_rung_in_call() override { return has_rung_in_call; }
  os::Tracer::Request request_stop(Station& /*tracer*/,
                                   const std::function<bool()>& is_still_safe) override {
    if (before_stop) std::exchange(before_stop, {})();
    if (!is_still_safe()) return os::Tracer::Request::Withdrawn;
    ++stops;
    return os::Tracer::Request::Sent;
  }
  void rest() override {}

  os::Memory& live;
  Station* station;
  Clock::time_point time{1h};
  std::uint64_t slices = 1, sleeps = 0;
  bool has_rung_in_call = false;
  std::chrono::nanoseconds on_cpu{}, others{};
  unsigned its_core = 0;
  bool is_estimated = false;
  std::optional<os::ThreadContext> blocked;
  Clock::duration schedule_time{};
  std::vector<pid_t> child_ids;
  std::function<void()> before_stop;
  int alarms_set = 0, stops = 0;
  bool has_alarm = false, has_snapshots = false, awaits_snapshot = false;
  std::optional<fake::Stack> snapshot;
  std::optional<Clock::time_point> snapshot_time;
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
    process.emplace(ProcessContext{.options = options,
                                   .target = *target,
                                   .have_others_slept = [this](pid_t) { return others_sleep; },
                                   .may_stop = true,
                                   .lone_runner = kTid});
    auto control = std::make_unique<FakeThread>(*space, station);
    thread = control.get();
    sampler.emplace(ThreadIds{kTid, kTid}, std::move(control), *process);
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
  void run() {
    ++thread->slices;
    thread->on_cpu += 4ms;
  }
  void count_tick() {
    ++process->tick;
    process->tick_time = thread->time;
    process->coming_ticks = {thread->time + 10ms, thread->time + 20ms};
  }
  void tick() {
    thread->time += 10ms;
    count_tick();
    run();
    thread->on_cpu += 6ms;
    target->stack_hashes = {};
    REQUIRE(sampler->check_for_change(station));
    sampler->begin_sample(station);
  }
  void ring() {
    run();
    REQUIRE(std::exchange(thread->has_alarm, false));
    sampler->observe(Observation::AlarmRang, station);
  }
  void stop(const fake::Stack& stack) {
    ++thread->slices;
    sampler->take_stop(
        os::ThreadContext{stack.registers}, [] {}, station);
  }
  void give_up() { sampler->observe(Observation::Overdue, station); }

  [[nodiscard]] std::vector<Update> stacks() const {
    std::vector<Update> all = process->batch.updates;
    std::erase_if(all, [](const Update& update) { return update.kind != Update::Kind::Stack; });
    return all;
  }
  [[nodiscard]] RawStack last_stack() const {
    REQUIRE_FALSE(stacks().empty());
    return stacks().back().stack;
  }
  [[nodiscard]] std::string innermost_python() const {
    return process->batch.python_frames.at(last_stack().python.start).function->name;
  }
  [[nodiscard]] Address innermost_native() const {
    REQUIRE(last_stack().native.count > 0);
    return process->batch.native_frames.at(last_stack().native.start).location.function;
  }

  testing::FakePython python;
  testing::FakePython::Thread state = python.add_thread(kTid);
  Address frame = python.call_from_c(state, python.add_code("work"));
  fake::AddressSpace code;
  fake::Library libpython = code.load("/lib/libpython3.11.so", kLibraries,
                                      {.build_id = "py", .functions = {"start", "eval", "write"}});
  fake::Library extension = code.load("/app/solver.so", 2 * kLibraries,
                                      {.build_id = "ext", .functions = {"solve", "relax", "mesh"}});
  Space* space = nullptr;
  std::unique_ptr<Target> target;
  Options options;
  FakeStation station{options, 0};
  bool others_sleep = true;
  std::optional<ProcessContext> process;
  FakeThread* thread = nullptr;
  std::optional<ThreadSampler> sampler;
};

// From 3.11, a Python frame points into the eval loop's C frame, which the made-up stack lacks.
struct ProgramWithoutAnchors : Program {
  ProgramWithoutAnchors() : Program(9) {}
};

}  // namespace

TEST_CASE_METHOD(Program, "A running thread is stopped only after its alarm has rung") {
  call("solve", extension);
  tick();
  CHECK(thread->stops == 0);
  ring();
  REQUIRE(thread->stops == 1);
  stop(run_in({extension.call("relax"), extension.call("solve")}));
  CHECK(stacks().size() == 1);
  CHECK(innermost_python() == "work");
  CHECK(innermost_native() == extension.function("relax"));
  CHECK_FALSE(sampler->sample().is_under_way());
}

TEST_CASE_METHOD(Program, "A ring that proves nothing leads to no stop, and leaves a gap") {
  call("write", libpython);
  tick();
  bool tries_again = false;
  SECTION("The station had to wait for the core") {
    station.awake.waiting = 3us;
    tries_again = true;
  }
  SECTION("The station lost the core after it woke") {
    ++station.awake.slices;
    tries_again = true;
  }
  SECTION("The ring came before the station slept") {
    --station.awake.slices;
    tries_again = true;
  }
  SECTION("The thread has moved to another core") {
    thread->its_core = 1;
    tries_again = true;
  }
  SECTION("The thread has rung on another core, slept in a call, and woken on this one") {
    ++thread->sleeps;
    tries_again = true;
  }
  SECTION("A kernel tick has met another thread") { thread->others += 1us; }
  SECTION("A wait for an io_uring has rung the alarm") { thread->has_rung_in_call = true; }
  SECTION("Another thread has woken") { others_sleep = false; }
  SECTION("The thread gets a core while it is being seized") {
    thread->before_stop = [this] { ++thread->slices; };
  }
  SECTION("The station is interrupted in each of its last checks") {
    station.check_timer.is_fresh(5us);
    thread->before_stop = [this] { thread->schedule_time = 300us; };
  }
  ring();
  CHECK(thread->stops == 0);
  CHECK(thread->has_alarm == tries_again);
  give_up();
  CHECK_FALSE(thread->has_alarm);
  CHECK(last_stack().native_is_unread);
  CHECK(innermost_python() == "work");
  CHECK(innermost_native() == libpython.function("write"));
}

TEST_CASE_METHOD(Program, "A stop that never comes holds up no later tick") {
  tick();
  ring();
  tick();
  CHECK(thread->has_alarm);
  CHECK(stacks().size() == 1);
}

TEST_CASE_METHOD(Program, "An alarm whose ring was lost is set again") {
  tick();
  thread->has_alarm = false;
  thread->time += kSampleTimeout;
  tick();
  CHECK(thread->has_alarm);
}

TEST_CASE_METHOD(Program, "A machine that is always slow still gets its stops") {
  thread->schedule_time = 300us;
  tick();
  ring();
  CHECK(thread->stops == 1);
}

TEST_CASE_METHOD(Program, "No alarm is set where its ring could prove nothing") {
  SECTION("Another thread runs too") { process->lone_runner = 0; }
  SECTION("The kernel counts no time slices") { thread->is_estimated = true; }
  SECTION("pysample cannot run on the thread's core") {
    thread->its_core = 1;
    thread->station = nullptr;
  }
  tick();
  CHECK(thread->alarms_set == 0);
  CHECK(innermost_python() == "work");
  CHECK_FALSE(last_stack().native_is_unread);
}

TEST_CASE_METHOD(Program, "One stop completes all the ticks of a long call") {
  call("write", libpython);
  for (int count = 0; count < 3; ++count) tick();
  CHECK(thread->alarms_set == 1);
  CHECK(sampler->open_since().first == 1);
  ring();
  stop(run_in({extension.call("relax"), libpython.call("write")}));
  REQUIRE(stacks().size() == 1);
  CHECK(stacks().front().tick == 1);
  CHECK(innermost_native() == extension.function("relax"));
}

TEST_CASE_METHOD(Program, "A stop does not stand for earlier ticks at which the thread yielded") {
  call("solve", extension);
  tick();
  thread->slices += 500;
  tick();
  ring();
  stop(run_in({extension.call("relax"), extension.call("solve")}));
  REQUIRE(stacks().size() == 2);
  CHECK(stacks().front().stack.native_is_unread);
  CHECK(stacks().back().tick == 2);
}

TEST_CASE_METHOD(Program, "A stop at another place stands for the latest tick only") {
  call("write", libpython);
  tick();
  tick();
  python.call_from_python(state, python.add_code("later"));
  ring();
  stop(run_in());
  REQUIRE(stacks().size() == 2);
  CHECK(stacks().front().tick == 1);
  CHECK(stacks().front().stack.native_is_unread);
  CHECK(stacks().back().tick == 2);
  CHECK(innermost_python() == "later");
}

TEST_CASE_METHOD(Program, "A stop that is late stands for the one tick before too, and no more") {
  call("write", libpython);
  for (const char* function : {"first", "second", "third"}) {
    python.call_from_python(state, python.add_code(function));
    tick();
  }
  ring();
  stop(run_in({extension.call("relax")}));
  REQUIRE(stacks().size() == 3);
  CHECK(stacks()[0].stack.native.count == 0);
  CHECK(stacks()[1].tick == 2);
  CHECK(stacks()[1].stack.native.count == 3);
  CHECK(stacks()[2].stack.is_repeat);
}

TEST_CASE_METHOD(Program, "A stop after a wait for a core does not move that wait to its place") {
  tick();
  thread->time += 50ms;
  python.call_from_python(state, python.add_code("later"));
  ring();
  stop(run_in());
  CHECK(innermost_python() == "work");
}

TEST_CASE_METHOD(Program, "An operator shows a gap once a library has been seen beneath it") {
  tick();
  give_up();
  CHECK_FALSE(last_stack().native_is_unread);
  tick();
  ring();
  stop(run_in({extension.call("solve")}));
  tick();
  give_up();
  CHECK(last_stack().native_is_unread);
}

TEST_CASE_METHOD(Program, "A child is found that a thread starts while its sample is under way") {
  thread->its_core = 1;
  tick();
  REQUIRE(sampler->activity().changed_children().empty());

  ++thread->slices;
  thread->child_ids = {kTid + 1};
  thread->blocked = os::ThreadContext{run_in().registers};
  sampler->observe(Observation::Woken, station);
  REQUIRE_FALSE(sampler->check_for_change(station));
  CHECK(sampler->activity().changed_children() == thread->child_ids);
}

TEST_CASE_METHOD(Program, "A blocked thread is read where it waits") {
  tick();
  thread->blocked = os::ThreadContext{run_in({libpython.call("write")}).registers};
  tick();
  CHECK(thread->stops == 0);
  CHECK_FALSE(thread->has_alarm);
  CHECK(stacks().size() == 2);
  CHECK(innermost_native() == libpython.function("write"));
  CHECK(stacks().back().state == profile::ThreadState::Sleeping);
}

TEST_CASE_METHOD(Program,
                 "A sleeper that last ran while an alarm was set is never taken on trust") {
  const bool was_alarm_set = GENERATE(false, true);
  if (was_alarm_set) process->alarm_set_until = Clock::time_point::max();
  thread->blocked = os::ThreadContext{run_in().registers};
  tick();
  process->tick_time += 1min;
  REQUIRE(sampler->activity().has_slept());
  // It wakes on another core, which the process's CPU clock does not show yet.
  ++thread->slices;
  CHECK(sampler->activity().has_slept() == !was_alarm_set);
}

TEST_CASE_METHOD(Program, "Looks at a moving thread copy in opposite orders, to tear differently") {
  thread->its_core = 1;
  thread->station = nullptr;
  tick();
  space->copies_ascend.clear();
  tick();
  CHECK(space->copies_ascend == std::vector{true, false});
}

TEST_CASE_METHOD(ProgramWithoutAnchors, "A thread that stands at its snapshot may be anywhere") {
  thread->has_snapshots = true;
  tick();
  python.call_from_python(state, python.add_code("later"));
  thread->snapshot = run_in({extension.call("mesh")});
  ++thread->slices;
  bool stands_still = false;
  SECTION("The station has taken its core at once") { stands_still = true; }
  SECTION("Other threads have had its core before that") {
    thread->slices += 3;
    stands_still = true;
  }
  SECTION("Another core has taken it") {
    ++thread->slices;
    thread->its_core = 1;
  }
  SECTION("A station that the snapshot has not woken finds it") {
    FakeStation other(options, 0);
    sampler->observe(Observation::TickCame, other);
    give_up();
  }
  SECTION("It has run on, and left its stack as it was") { station.awake.waiting = 1ms; }
  sampler->observe(Observation::Woken, station);
  give_up();
  CHECK(thread->alarms_set == 0);
  CHECK(innermost_python() == (stands_still ? "later" : "work"));
}

TEST_CASE_METHOD(ProgramWithoutAnchors, "A thread that keeps computing gets timed snapshots") {
  thread->has_snapshots = true;
  const auto snapshot = [this] {
    thread->snapshot = run_in({extension.call("mesh")});
    ++thread->slices;
    sampler->observe(Observation::Woken, station);
  };
  for (int sample = 0; sample < kSamplesUntilTimed; ++sample) {
    REQUIRE_FALSE(thread->snapshot_time);
    tick();
    snapshot();
  }
  REQUIRE(thread->snapshot_time == process->coming_ticks[0]);
  const std::size_t before = stacks().size();
  thread->time += 10ms;

  SECTION("It is the sample of the tick that follows it") {
    snapshot();
    CHECK(thread->snapshot_time == process->coming_ticks[1]);
    count_tick();
    CHECK_FALSE(sampler->check_for_change(station));
    REQUIRE(stacks().size() == before + 1);
    CHECK(stacks().back().tick == process->tick);
  }
  SECTION("If the thread has run on, the tick looks at it") {
    station.awake.waiting = 1ms;
    snapshot();
    count_tick();
    CHECK(sampler->check_for_change(station));
    CHECK(stacks().size() == before);
  }
  SECTION("If the thread is in the kernel, ticks look at it for a long while") {
    thread->time += 300us;
    run();
    count_tick();
    CHECK(sampler->check_for_change(station));
    CHECK_FALSE(thread->awaits_snapshot);
    CHECK(sampler->sample().samples_until_timed > 10 * kSamplesUntilTimed);
  }
}

TEST_CASE_METHOD(ProgramWithoutAnchors,
                 "The snapshot of a thread that runs on counts only while it is in the same call") {
  thread->has_snapshots = true;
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
  thread->slices += 2;
  thread->its_core = 1;
  sampler->observe(Observation::Woken, station);
  give_up();

  CHECK(thread->stops == 0);
  CHECK_FALSE(thread->awaits_snapshot);
  CHECK(innermost_python() == "work");
  CHECK(last_stack().native_is_unread == !matches);
  CHECK(innermost_native() == extension.function(matches ? "relax" : "solve"));
}
