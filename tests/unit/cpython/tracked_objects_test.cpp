#include "tracked_objects.hpp"

#include "catch.hpp"
#include "fake_python.hpp"

using namespace pysample;

namespace {

// The collector of Python 3.11, with all objects in its oldest list.
struct Collector {
  using Address = os::Address;
  static constexpr Address kLinkBytes = 16;

  Collector() {
    for (const Address head : {state + 24, state + 48, oldest, state + 104}) link(head, head);
    python.memory.write(state + 96, state + 24);  // This points at a head, and is none itself.
    Address last = oldest;
    for (int count = 0; count < 5; ++count) {
      objects.push_back(python.add_object(type));
      link(last, node(count));
      last = node(count);
    }
    link(last, oldest);
  }

  [[nodiscard]] Address node(int index) const { return objects.at(index) - kLinkBytes; }
  void link(Address first, Address second) {
    python.memory.write(first, second);
    python.memory.write(second + sizeof(Address), first);
  }
  bool walk(std::chrono::milliseconds limit = std::chrono::minutes(1)) {
    return cpython::visit_tracked_objects(python.memory, python.runtime, interpreter,
                                          std::chrono::steady_clock::now() + limit,
                                          [&](Address object, Address its_type) {
                                            if (its_type == type) visited.insert(object);
                                          });
  }

  testing::FakePython python{11};
  const Address type = python.add_type("Thing");
  const Address interpreter = python.memory.pointer(python.runtime.interpreters);
  const Address state = interpreter + python.layout.interpreter.collecting -
                        python.layout.collector_lists_before_flag;
  const Address oldest = state + 72;
  std::vector<Address> objects;
  std::set<Address> visited;
};

}  // namespace

TEST_CASE_METHOD(Collector, "Every tracked object is visited") {
  CHECK(walk());
  CHECK(visited == std::set(objects.begin(), objects.end()));
}

TEST_CASE_METHOD(Collector, "The walk goes on past an object that is freed as it is reached") {
  python.memory.before_read = [&](Address address) {
    if (address / testing::FakeMemory::kPageBytes != node(2) / testing::FakeMemory::kPageBytes)
      return;
    link(node(1), node(3));
    python.memory.write(node(2), 0);
  };
  CHECK(walk());
  CHECK(visited == std::set{objects[0], objects[1], objects[3], objects[4]});
}

TEST_CASE_METHOD(Collector, "A list that stays broken gives its first part, and says so") {
  python.memory.write(node(2), node(1));
  CHECK_FALSE(walk());
  CHECK(visited == std::set{objects[0], objects[1], objects[2]});
}

TEST_CASE_METHOD(Collector, "A cycle that passes every check ends at the deadline") {
  python.memory.write(node(2), node(1));
  python.memory.write(node(1) + sizeof(Address), 2);
  CHECK_FALSE(walk(std::chrono::milliseconds(20)));
}
