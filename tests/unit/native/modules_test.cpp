// Finding libraries, and telling them from the ones that were at their address before.
#include <fmt/format.h>

#include "catch.hpp"
#include "pysample/native/limits.hpp"
#include "sampled_process.hpp"

using namespace pysample;
using namespace std::chrono_literals;
using fake::SampledProcess;
using native::Module;

TEST_CASE_METHOD(SampledProcess, "A module is read from memory, and keeps its address") {
  const auto alpha = load("alpha", kHere);
  CHECK(modules.find(alpha.function("alpha")) == nullptr);
  modules.refresh();
  const Module* module = modules.find(alpha.function("alpha"));
  REQUIRE(module != nullptr);
  CHECK(module->path == "/lib/libalpha.so");
  CHECK(module->build_id == "alpha");
  CHECK(module->bias == kHere);
  CHECK_FALSE(module->is_program);
  CHECK(modules.find(program.function("start"))->is_program);
  CHECK(modules.find(alpha.data()) == nullptr);
  modules.refresh();
  CHECK(modules.select([](const std::string& path) { return path.starts_with("/lib/"); }) ==
        std::vector{module});
  CHECK(space.files().opens == 0);
}

TEST_CASE_METHOD(SampledProcess, "A stack that was seen before needs nothing from the process") {
  const std::vector calls{load("alpha", kHere).call("alpha"),
                          load("omega", kThere, 48).call("omega")};
  const Names names{"libalpha.so:alpha", "libomega.so:omega"};
  CHECK(sample(calls) == names);
  CHECK(stack.modules.size() == 3);

  const fake::Stack thread({calls[0], calls[1], program.call("start")});
  space.memory().reads = space.map_reads = 0;
  CHECK(unwinder.unwind(thread.registers, thread.copy(), nullptr, prediction, stack) ==
        native::Unwound::Whole);
  CHECK(space.memory().reads + space.map_reads + space.files().opens == 0);
}

TEST_CASE_METHOD(SampledProcess, "Libraries that take each other's place keep their own names") {
  std::vector<const Module*> alphas;
  for (int round = 0; round < 3; ++round) {
    CHECK(sample({load("alpha", kHere).call("alpha")}) == Names{"libalpha.so:alpha"});
    alphas.push_back(stack.modules.front());
    CHECK(sample({load("omega", kHere, 48).call("omega")}) == Names{"libomega.so:omega"});
  }
  CHECK(alphas.front() == alphas.back());
}

TEST_CASE_METHOD(SampledProcess, "A library that is rebuilt under its name is another module") {
  for (const std::string function : {"first", "second"}) {
    const auto library = space.load("/lib/libwork.so", kHere, {function, {function}});
    CHECK(sample({library.call(function)}) == Names{"libwork.so:" + function});
  }
}

TEST_CASE_METHOD(SampledProcess, "A library is not unwound by the rules of the one before it") {
  const auto alpha = load("alpha", kHere);
  // A function's rules are cached from its second site on.
  for (const os::Address offset : {8, 16}) sample({alpha.call("alpha", offset)});
  const auto omega = load("omega", kHere, 48);
  modules.refresh();
  CHECK(sample({omega.call("omega", 24)}) == Names{"libomega.so:omega"});
}

TEST_CASE_METHOD(SampledProcess, "An outdated memory map does not make a library anonymous") {
  const auto alpha = load("alpha", kHere);
  modules.refresh();
  space.unmap(alpha.range());
  // Its code is where the other's was, but its header is not.
  space.map({{kHere - 0x8000, kHere - 0x7000}, 0, 7, false, "/lib/libomega.so"});
  space.map({{kHere + fake::Elf::kCode, kHere + fake::Elf::kData},
             fake::Elf::kCode,
             7,
             true,
             "/lib/libomega.so"});
  space.memory().write(kHere - 0x8000, fake::Elf{"omega", {"omega"}}.image());
  CHECK(modules.find(alpha.function("alpha"))->name == "libomega.so");
}

TEST_CASE_METHOD(SampledProcess, "A library that goes right after each reading is not anonymous") {
  const auto alpha = load("alpha", kHere);
  modules.refresh();
  load("omega", kHere);
  space.memory().unmap(alpha.range());
  CHECK(modules.find(alpha.function("alpha")) == nullptr);
}

TEST_CASE_METHOD(SampledProcess, "A library that takes the place of anonymous code gets its name") {
  const auto alpha = load("alpha", kHere);
  space.map({.range = {kHere + fake::Elf::kCode, kHere + fake::Elf::kData}, .executable = true});
  sample({alpha.call("alpha")});
  REQUIRE(stack.modules.front()->kind == Module::Kind::Anonymous);
  load("alpha", kHere);
  modules.refresh();
  CHECK(sample({alpha.call("alpha")}) == Names{"cut"});
  CHECK(sample({alpha.call("alpha")}) == Names{"libalpha.so:alpha"});
}

TEST_CASE_METHOD(SampledProcess,
                 "Code in files that are not ELF costs one reading of the map each") {
  space.map({{kHere, kHere + 0x1000}, 0, 7, true, "/memfd:first"});
  space.map({{kThere, kThere + 0x1000}, 0, 8, true, "/memfd:second"});
  modules.refresh();
  space.map_reads = 0;
  for (const os::Address address : {kHere, kThere, kHere + 4, kThere + 4})
    CHECK(modules.find(address)->kind == Module::Kind::Anonymous);
  CHECK(space.map_reads == 2);
}

TEST_CASE_METHOD(SampledProcess, "A library that comes after the map is read gets its own path") {
  // A new file may get the inode of one that was just deleted.
  const std::uint64_t second_inode = GENERATE(7, 8);
  const auto alpha = space.load("/lib/libalpha.so", kHere, {"alpha", {"alpha"}}, 7);
  modules.refresh();
  space.load("/lib/libomega.so", kHere, {"omega", {"omega"}}, second_inode);
  CHECK(sample({alpha.call("alpha")}) == Names{"libomega.so:omega"});
}

TEST_CASE_METHOD(SampledProcess, "A library that is there only between two readings is rejected") {
  const auto alpha = load("alpha", kHere);
  modules.refresh();
  load("omega", kHere);
  const Module* mixture = modules.find(alpha.function("alpha"));
  load("alpha", kHere);
  CHECK_FALSE(modules.confirm_new_modules());
  CHECK(mixture->build_id == "omega");  // A stack may still point at it.
  CHECK(modules.find(alpha.function("alpha"))->build_id == "alpha");
  CHECK(modules.confirm_new_modules());
}

TEST_CASE_METHOD(SampledProcess, "A fingerprint that is read late does not name the sample") {
  const auto alpha = load("alpha", kHere);
  const auto go_on_into_omega = [this] {
    load("omega", kHere);
    prediction.has_same_calls = false;
  };
  SECTION("just after the memory map has changed") {
    CHECK(sample({alpha.call("alpha")}, go_on_into_omega) == Names{"cut"});
  }
  SECTION("long after the library was last found replaced") {
    sample({load("omega", kHere).call("omega")});
    sample({load("alpha", kHere).call("alpha")});
    sample({load("omega", kHere).call("omega")});
    space.time += 1min;
    prediction.forget();
    CHECK(sample({load("alpha", kHere).call("alpha")}, go_on_into_omega) == Names{"cut"});
  }
  SECTION("when the second look finds the same calls but another library") {
    prediction.before_second_look = [this] { load("alpha", kHere); };
    CHECK(sample({alpha.call("alpha")}, [this] { load("omega", kHere); }) == Names{"cut"});
  }
  CHECK(stack.modules.empty());
}

TEST_CASE_METHOD(SampledProcess, "A callee is not put in the library that came after its own") {
  const os::Address callee = load("alpha", kHere).function("alpha");
  prediction.take();
  SECTION("the thread stays in the call") {
    unwinder.locate(callee, prediction, stack);
    REQUIRE(stack.frames.size() == 1);
    CHECK(name_of(stack.frames[0].location) == "libalpha.so:alpha");
  }
  SECTION("the thread goes on into another library at the same address") {
    load("omega", kHere);
    prediction.has_same_calls = false;
    unwinder.locate(callee, prediction, stack);
    CHECK(stack.frames.empty());
  }
}

TEST_CASE_METHOD(SampledProcess, "A second look is taken only where there is doubt") {
  const auto alpha = load("alpha", kHere);
  modules.refresh();
  SECTION("the memory map has long been the same") { space.time += 1s; }
  SECTION("the thread is still stopped") { beyond = &space.memory(); }
  SECTION("the fingerprint was predicted") { sample({alpha.call("alpha")}); }
  prediction.second_looks = 0;
  CHECK(sample({alpha.call("alpha")}) == Names{"libalpha.so:alpha"});
  CHECK(prediction.second_looks == 0);
}

TEST_CASE_METHOD(SampledProcess, "A slow reading of the map does not put off a new library") {
  space.map_read_time = 50ms;
  const auto leaf = load("leaf", 0x30'0000).call("leaf");
  sample({leaf});
  CHECK(sample({leaf, load("alpha", kHere).call("alpha")}) ==
        Names{"libleaf.so:leaf", "libalpha.so:alpha"});
  CHECK(sample({leaf, load("omega", kThere).call("omega")}) ==
        Names{"libleaf.so:leaf", "libomega.so:omega"});
}

TEST_CASE_METHOD(SampledProcess,
                 "Garbage that looks like a return address rarely has the map read") {
  space.map_read_time = 1ms;
  const auto leaf = load("leaf", kHere).call("leaf");
  sample({leaf});
  const fake::Library data{{"data", {"data"}}, kThere};
  space.memory().write(kThere, data.elf.image());
  space.map_reads = 0;
  for (int round = 0; round < 10; ++round) sample({leaf, data.call("data")});
  CHECK(space.map_reads == 1);
  space.time += 1s;
  sample({leaf, data.call("data")});
  CHECK(space.map_reads == 2);
}

TEST_CASE_METHOD(SampledProcess, "Unloaded modules are retired, and loaded ones stay") {
  const auto lasting = load("lasting", kThere).call("lasting");
  sample({lasting});
  const std::vector<const Module*> loaded = stack.modules;
  // With one path and one inode, only the fingerprints tell which of the libraries is loaded.
  const bool has_one_path = GENERATE(false, true);
  std::size_t retirements = 0;
  for (std::size_t number = 0; number < 3 * native::kMaxUnloadedModules + 10; ++number) {
    const std::string name = fmt::format("f{}", number);
    const std::string file = has_one_path ? "lib.so" : name + ".so";
    const auto library = space.load("/lib/" + file, kHere, {name, {name}});
    const Names names{std::string(file).append(":").append(name), "liblasting.so:lasting"};
    REQUIRE(sample({library.call(name), lasting}) == names);
    if (!unwinder.has_too_many_unloaded()) continue;
    ++retirements;
    const std::vector<const Module*> before = stack.modules;
    unwinder.retire_unloaded();
    REQUIRE_FALSE(unwinder.has_too_many_unloaded());
    REQUIRE(sample({library.call(name), lasting}) == names);
    REQUIRE(stack.modules == before);
  }
  CHECK(retirements == 3);
  sample({lasting});
  CHECK(stack.modules == loaded);
}

TEST_CASE_METHOD(SampledProcess,
                 "A retired module lives as long as its owner, outside the caches") {
  const auto alpha = load("alpha", kHere);
  sample({alpha.call("alpha")});
  const Module* retired = stack.modules.front();
  space.unmap(alpha.range());
  const auto owner = unwinder.retire_unloaded();
  CHECK(sample({load("alpha", kHere).call("alpha")}) == Names{"libalpha.so:alpha"});
  CHECK(stack.modules.front() != retired);
  CHECK(retired->name == "libalpha.so");
}

TEST_CASE_METHOD(SampledProcess, "Many loaded libraries are no reason to retire any") {
  for (std::size_t number = 0; number < 2 * native::kMaxUnloadedModules; ++number)
    load(std::to_string(number), kHere + number * fake::Elf::kSize);
  modules.refresh();
  CHECK(modules.select([](const std::string&) { return true; }).size() >
        native::kMaxUnloadedModules);
  CHECK_FALSE(modules.has_too_many_unloaded());
  CHECK(modules.take_unloaded().empty());
}

TEST_CASE_METHOD(SampledProcess, "Rejected modules are retired too") {
  for (std::size_t number = 0; number < native::kMaxUnloadedModules + 3; ++number) {
    const auto alpha = load("alpha", kHere);
    modules.refresh();
    load("omega", kHere);
    modules.find(alpha.function("alpha"));
    REQUIRE_FALSE(modules.confirm_new_modules());
  }
  CHECK(modules.has_too_many_unloaded());
  CHECK(modules.take_unloaded().size() == native::kMaxUnloadedModules + 3);
  CHECK_FALSE(modules.has_too_many_unloaded());
}

TEST_CASE_METHOD(SampledProcess, "A pinned module outlives its process") {
  modules.pin(*modules.find(program.function("start")));
  sample({load("alpha", kHere).call("alpha")});
  space.unmap({0, kThere});
  space.is_map_readable = GENERATE(false, true);
  const auto unloaded = modules.take_unloaded();
  REQUIRE(unloaded.size() == 1);
  CHECK(unloaded.front()->name == "libalpha.so");
}

TEST_CASE_METHOD(SampledProcess, "The cache of sites starts anew when it is full") {
  space.map({.range = {kHere, kThere}, .executable = true});
  native::ProcessCode code(modules);
  const os::Address marked = program.function("start");
  code.executing(marked)->frame_size = 1;
  for (std::size_t number = 1; number < native::kMaxUnwindPoints; ++number)
    code.executing(kHere + number);
  code.begin_stack();
  CHECK(code.executing(marked)->frame_size == 1);
  code.executing(kHere);
  code.begin_stack();
  CHECK_FALSE(code.executing(marked)->frame_size);
}
