// JIT objects, the search for their compiler's list, and perf maps.
#include <fmt/format.h>

#include "catch.hpp"
#include "pysample/native/limits.hpp"
#include "pysample/native/perf_map.hpp"
#include "sampled_process.hpp"

using namespace pysample;
using namespace std::chrono_literals;

namespace {

struct CompilingProcess : fake::SampledProcess {
  fake::Library compile(const std::string& name, os::Address base,
                        std::size_t image_bytes = fake::Elf::kSize) {
    return space.compile(compiler, base, {"", {name}, 48}, image_bytes);
  }
  void empty_the_list() { space.memory().write(compiler.data(), std::string(32, '\0')); }
  void inspect() {
    modules.refresh();
    modules.find_jit_lists();
  }

  const fake::Library compiler = space.load_compiler(0x5'0000);
  const Names named{"[jit]:kernel"};
  const Names anonymous{"[jit]:", "cut"};
};

}  // namespace

TEST_CASE_METHOD(CompilingProcess, "After inspection, the first sample names generated code") {
  const auto kernel = compile("kernel", kHere).call("kernel");
  inspect();
  CHECK(sample({kernel}) == named);
  CHECK(sample({compile("later", kThere).call("later"), kernel}) ==
        Names{"[jit]:later", "[jit]:kernel"});
  CHECK(space.tasks.empty());
  CHECK(space.files().opens == 1);
}

TEST_CASE_METHOD(CompilingProcess,
                 "Generated code is named as soon as the background search ends") {
  const auto kernel = compile("kernel", kHere).call("kernel");
  for (int round = 0; round < 3; ++round) {
    CHECK(sample({kernel}) == anonymous);
    space.time += 1min;
    modules.refresh();
  }
  CHECK(space.files().opens == 0);
  CHECK(space.tasks.size() == 1);
  space.run_tasks();
  CHECK(sample({kernel}) == named);
  CHECK(space.files().opens == 1);
}

TEST_CASE_METHOD(CompilingProcess, "The search starts before any generated code has run") {
  sample({compiler.call("compile")});
  sample({compiler.call("compile")});
  space.run_tasks();
  CHECK(sample({compile("kernel", kHere).call("kernel")}) == named);
}

TEST_CASE_METHOD(CompilingProcess, "A search that could not read the file is tried again") {
  const auto kernel = compile("kernel", kHere).call("kernel");
  const auto contents = space.files().contents;
  SECTION("the file cannot be opened") { space.files().contents.clear(); }
  SECTION("the worker takes no task") { space.accepts_tasks = false; }
  sample({kernel});
  space.run_tasks();
  space.files().contents = contents;
  space.accepts_tasks = true;
  CHECK(sample({kernel}) == anonymous);
  CHECK(space.tasks.empty());
  space.time += 1s;
  sample({kernel});
  space.run_tasks();
  CHECK(sample({kernel}) == named);
}

TEST_CASE("A search may outlive the map that started it") {
  fake::AddressSpace space;
  space.load_compiler(0x5'0000);
  auto modules = std::make_unique<native::ModuleMap>(space);
  modules->refresh();
  CHECK_FALSE(modules->poll_jit_lists());
  modules.reset();
  space.run_tasks();
  CHECK(space.files().opens == 1);
}

TEST_CASE_METHOD(CompilingProcess, "The list of an unloaded compiler is forgotten") {
  inspect();
  const auto kernel = compile("kernel", kHere).call("kernel");
  const std::string list = space.memory().bytes(compiler.data(), 32);
  load("other", compiler.base);
  space.memory().write(compiler.data(), list);
  CHECK(sample({kernel}) == anonymous);
}

TEST_CASE_METHOD(CompilingProcess, "Objects that take each other's place are retired") {
  inspect();
  const bool are_large = GENERATE(false, true);
  const std::size_t size = are_large ? native::kMaxUnloadedJitBytes / 4 : fake::Elf::kSize;
  space.memory().write(kHere, std::string(size, '\0'));
  std::size_t count = 0;
  for (; !unwinder.has_too_many_unloaded() && count < 1000; ++count) {
    const std::string name = fmt::format("f{}", count);
    empty_the_list();
    // Objects at one address differ in their size.
    REQUIRE(sample({compile(name, kHere, size - count).call(name)}) == Names{"[jit]:" + name});
  }
  CHECK(count == (are_large ? 6 : native::kMaxUnloadedModules + 2));
  CHECK(modules.take_unloaded().size() == count - 1);
  CHECK_FALSE(modules.has_too_many_unloaded());
}

TEST_CASE_METHOD(CompilingProcess,
                 "Beyond the budget for images, objects are unwound but unnamed") {
  inspect();
  space.memory().write(kHere, std::string(native::kMaxJitImageBytes + kHere, '\0'));
  const std::size_t fitting = native::kMaxLoadedJitBytes / native::kMaxJitImageBytes;
  for (std::size_t number = 0; number <= fitting; ++number) {
    const auto object =
        compile("kernel", kHere + number * fake::Elf::kSize, native::kMaxJitImageBytes);
    CHECK(sample({object.call("kernel")}) == (number < fitting ? named : Names{"[jit]:"}));
  }
}

TEST_CASE_METHOD(CompilingProcess, "A list that is a ring is read once") {
  inspect();
  const auto object = compile("kernel", kHere);
  space.memory().write_value(object.data(), object.data());
  CHECK(sample({object.call("kernel")}) == named);
  CHECK(modules.take_unloaded().empty());
}

TEST_CASE("A perf map names code, also after a line that is too long") {
  fake::Files files;
  native::PerfMap map(files, 7);
  CHECK(map.name_at(0x100).empty());
  files.contents["/tmp/perf-7.map"] =
      "100 10 old\n" + std::string(200'000, 'z') + "\n200 10 two words\n100 10 new\n300 10 unfini";
  CHECK(map.name_at(0x10F) == "new");
  CHECK(map.name_at(0x110).empty());
  CHECK(map.name_at(0x200) == "two words");
  CHECK(map.name_at(0x300).empty());
}

TEST_CASE("A perf map that is too large keeps its newest names") {
  const std::string name(50'000, 'n');
  const std::size_t count = native::kMaxPerfMapBytes / name.size() + 10;
  fake::Files files;
  for (std::size_t address = 0; address < count; ++address)
    files.contents["/tmp/perf-7.map"] += fmt::format("{:x} 1 {}\n", address, name);
  native::PerfMap map(files, 7);
  CHECK(map.name_at(0).empty());
  CHECK(map.name_at(count * 3 / 4).size() == name.size());
  CHECK(map.name_at(count - 1).size() == name.size());
}
