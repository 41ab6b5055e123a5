#include "catch.hpp"
#include "fake_python.hpp"

using namespace pysample::cpython;
using namespace pysample::testing;

namespace {

using Kind = Callee::Kind;
using Pages = std::set<Address>;

constexpr pid_t kTid = 100;
// These stand for C functions.
constexpr Address kRead = 0x5000;
constexpr Address kWrite = 0x5100;
constexpr Address kCallOffset = 0x5200;

Callee compiled(Address function) { return {Kind::Compiled, function}; }
Address page_of(Address address) { return address - address % FakeMemory::kPageBytes; }

// A thread at the inner call of `outer(inner(1))`. Each test runs on several versions.
struct Calling {
  FakePython python{GENERATE(8, 11, 12)};
  FakePython::Thread thread = python.add_thread(kTid);
  Address code = python.add_code("work");
  Address frame = python.call_from_c(thread, code);
  WatchedMemory predicted{python.memory};
  WatchedMemory live{python.memory};

  Callee callee() {
    const PythonStack stack = python.read(kTid);
    predicted.pages.clear();
    live.pages.clear();
    return python.reader.callee(predicted, live, stack);
  }
  Callee callee_of(Address object) {
    python.set_slot(frame, python.inner_slot(), object);
    return callee();
  }
  Address first_field(Address object) const { return object + python.layout.object.header; }
  Address add_holder(const std::string& type, Address field) {
    const Address object = python.add_object(python.add_type(type, kCallOffset));
    python.memory.write(first_field(object), field);
    return object;
  }
  Address definition_of(const std::string& name, Address function) {
    return python.memory.pointer(first_field(python.add_built_in(name, function)));
  }
};

}  // namespace

TEST_CASE_METHOD(Calling, "a module's built-in costs only the frame's page once it is known") {
  const Address read = python.add_built_in("read", kRead);
  CHECK(callee_of(read) == compiled(kRead));
  CHECK(predicted.pages == Pages{frame, page_of(read)});
  CHECK(callee_of(read) == compiled(kRead));
  CHECK(predicted.pages == Pages{frame});
  CHECK(live.pages.empty());
}

TEST_CASE_METHOD(Calling, "a bound built-in is looked at each time, as its address is reused") {
  const Address method = python.add_built_in("read", kRead, python.add_str("self"));
  CHECK(callee_of(method) == compiled(kRead));
  CHECK(callee_of(method) == compiled(kRead));
  CHECK(predicted.pages == Pages{frame, page_of(method)});
  CHECK(live.pages.empty());

  python.memory.write(first_field(method), definition_of("write", kWrite));
  CHECK(callee_of(method) == compiled(kWrite));
}

TEST_CASE_METHOD(Calling, "only a Cython function that is made once is remembered") {
  const bool is_inner = GENERATE(false, true);
  const Address function =
      add_holder("_cython_3_1_2.cython_function_or_method", definition_of("Recv", kRead));
  python.memory.write(first_field(function) + 8 * sizeof(Address),
                      python.add_str(is_inner ? "make.<locals>.Recv" : "Comm.Recv"));
  CHECK(callee_of(function) == compiled(kRead));
  CHECK(callee_of(function) == compiled(kRead));
  CHECK(predicted.pages.contains(page_of(function)) == is_inner);
  CHECK(live.pages.empty());
}

TEST_CASE_METHOD(Calling, "what is remembered of a freed built-in is forgotten in the end") {
  const Address built_in = python.add_built_in("read", kRead);
  CHECK(callee_of(built_in) == compiled(kRead));
  python.memory.write(first_field(built_in), definition_of("write", kWrite));
  for (int sample = 0; sample < 5000; ++sample) callee();
  CHECK(callee() == compiled(kWrite));
}

TEST_CASE_METHOD(Calling, "classes and other callable objects are compiled, with no function") {
  // A Python class may have the name of one of the interpreter's types.
  const Address type = python.add_type("method", kCallOffset, FakePython::kHeapType);
  CHECK(callee_of(type) == Callee{Kind::Compiled});
  CHECK(callee_of(python.add_object(type)) == Callee{Kind::Compiled});
}

TEST_CASE_METHOD(Calling, "Python code, results and other instructions are no callee") {
  const Address function = add_holder("function", 0);
  CHECK(callee_of(function).kind == Kind::None);
  CHECK(callee_of(add_holder("method", function)).kind == Kind::None);
  CHECK(callee_of(python.add_str("result")).kind == Kind::None);
  CHECK(callee_of(0).kind == Kind::None);

  python.set_instruction(frame, code, python.inner_call() - 2);
  CHECK(callee_of(python.add_built_in("read", kRead)).kind == Kind::None);
  CHECK(predicted.pages.empty());
}

TEST_CASE_METHOD(Calling, "a stale pointer in the slot is unknown") {
  CHECK(callee_of(8).kind == Kind::Unknown);
  CHECK(callee_of(python.add_object(python.memory.allocate())).kind == Kind::Unknown);
  CHECK(callee_of(add_holder("builtin_function_or_method", 8)).kind == Kind::Unknown);
  const Address circle = add_holder("method", 0);
  python.memory.write(first_field(circle), circle);
  CHECK(callee_of(circle).kind == Kind::Unknown);
}

TEST_CASE_METHOD(Calling, "new bytecode at an old address is analysed again") {
  CHECK(callee_of(python.add_built_in("read", kRead)) == compiled(kRead));
  // The same name and line table, but the call is now a NOP, and a RETURN_VALUE follows.
  using namespace std::string_literals;
  python.replace_code(code, "work",
                      python.bytecode().substr(0, python.inner_call()) + "\x09\x00\x53\x00"s);
  CHECK(callee().kind == Kind::None);
}

TEST_CASE_METHOD(Calling, "code that is freed after the stack was read is unknown") {
  python.set_slot(frame, python.inner_slot(), python.add_built_in("read", kRead));
  const PythonStack stack = python.read(kTid);
  python.memory.write(code + python.layout.code.name, python.add_str("another"));
  CHECK(python.reader.callee(predicted, live, stack).kind == Kind::Unknown);
}
