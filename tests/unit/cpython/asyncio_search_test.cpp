#include "catch.hpp"
#include "fake_address_space.hpp"
#include "pysample/cpython/asyncio_reader.hpp"

using namespace pysample;
using native::ReadFiles;

namespace {

cpython::Runtime runtime_with_tasks() {
  cpython::Runtime runtime;
  runtime.layout.lists_tasks = true;
  return runtime;
}

struct Interpreter {
  void import_asyncio() {
    space.load("/lib/_asyncio.so", 0x10'0000,
               {.build_id = "asyncio", .data_section = ".AsyncioDebug"});
  }
  void search(ReadFiles where) {
    modules.refresh();
    tasks.search_for_asyncio(modules, *modules.find(python.function("start")), where);
  }

  fake::AddressSpace space;
  const fake::Library python = space.load("/bin/python", 0x1'0000, {"python", {"start"}});
  native::ModuleMap modules{space};
  const cpython::Runtime runtime = runtime_with_tasks();
  cpython::StackReader stacks{runtime};
  cpython::AsyncioReader tasks{runtime.layout, stacks};
};

}  // namespace

TEST_CASE_METHOD(Interpreter, "A search at inspection finds asyncio for the first sample") {
  import_asyncio();
  search(ReadFiles::OnThisThread);
  CHECK_FALSE(tasks.has_found_asyncio());
  CHECK(tasks.collect_asyncio(space));
  CHECK(space.tasks.empty());
}

TEST_CASE_METHOD(Interpreter, "asyncio that is imported later is found in the background") {
  search(ReadFiles::InBackground);
  import_asyncio();
  search(ReadFiles::InBackground);
  search(ReadFiles::InBackground);
  CHECK_FALSE(tasks.collect_asyncio(space));
  CHECK(space.files().opens == 0);
  space.run_tasks();
  CHECK(space.files().opens == 2);
  CHECK(tasks.collect_asyncio(space));
  CHECK_FALSE(tasks.collect_asyncio(space));
  CHECK(tasks.has_found_asyncio());
}
