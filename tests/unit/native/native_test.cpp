#include <map>
#include <random>
#include <set>

#include "catch.hpp"
#include "pysample/native/names.hpp"
#include "pysample/native/unwinder.hpp"

using namespace pysample;
using namespace pysample::native;

namespace {

const auto kSp = static_cast<std::uint8_t>(os::kArchitecture.stack_pointer);
const auto kFp = static_cast<std::uint8_t>(os::kArchitecture.frame_pointer);
constexpr Address kStack = 0x7000;

UnwindRule frame_of(std::int32_t size) {
  return {UnwindRule::Kind::Call, {kSp, 0, size}, {kSp, 1, size - 8}, {kFp}};
}
UnwindRule by_frame_pointer() {
  return {UnwindRule::Kind::Call, {kFp, 0, 16}, {kFp, 1, 8}, {kFp, 1, 0}};
}

// Each function is one site, at an address that is also its start.
struct FakeCode : CodeMap {
  Module module;
  std::map<Address, UnwindPoint> sites;
  std::set<std::pair<Address, Address>> jumps;

  UnwindPoint& add(Address address, const UnwindRule& rule, Address callee = 0) {
    return sites[address] = {{&module, address, address, callee}, rule};
  }
  UnwindPoint* executing(Address pc) override { return is_known_code(pc) ? &sites[pc] : nullptr; }
  UnwindPoint* returned_to(Address address) override { return executing(address); }
  [[nodiscard]] bool is_known_code(Address address) const override {
    return sites.contains(address);
  }
  std::vector<Address> calls_between(Address caller, Address callee) override {
    const bool calls = sites.contains(caller) && sites[caller].location.callee == callee;
    return calls ? std::vector{caller} : std::vector<Address>();
  }
  bool jumps_into(Address first, Address second) override {
    return jumps.contains({first, second});
  }

  std::pair<Unwound, std::vector<Address>> walk(Address pc, const std::vector<Address>& stack,
                                                std::optional<Address> frame_pointer = {}) {
    os::Registers registers;
    registers.pc = pc;
    registers.set(kSp, kStack);
    if (frame_pointer) registers.set(kFp, *frame_pointer);
    std::vector<NativeFrame> frames;
    const Unwound result =
        unwind(registers, {kStack, std::as_bytes(std::span(stack))}, nullptr, *this, frames);
    std::vector<Address> functions;
    functions.reserve(frames.size());
    for (const NativeFrame& frame : frames)
      functions.push_back(frame.is_unknown ? 0 : frame.location.function);
    return {result, functions};
  }
};

using Walk = std::pair<Unwound, std::vector<Address>>;

}  // namespace

TEST_CASE("Rules lead from the leaf to the thread's first frame") {
  FakeCode code;
  code.add(0x100, frame_of(16));
  code.add(0x200, by_frame_pointer());
  code.add(0x300, {UnwindRule::Kind::Outermost});
  CHECK(code.walk(0x100, {0, 0x200, 0, 0, 0x300}, kStack + 24) ==
        Walk{Unwound::Whole, {0x100, 0x200, 0x300}});
  CHECK(code.walk(0x100, {0, 0x999}) == Walk{Unwound::Cut, {0x100}});
}

TEST_CASE("A frame pointer that was seen once stands in for one that is hidden") {
  FakeCode code;
  code.add(0x200, by_frame_pointer());
  code.add(0x300, {UnwindRule::Kind::Outermost}, 0x555);
  std::vector<Address> stack(20);
  stack.back() = 0x300;
  const Walk whole{Unwound::Whole, {0x200, 0x300}};
  CHECK(code.walk(0x200, stack) == Walk{Unwound::NeedsFramePointer, {0x200}});
  CHECK(code.walk(0x200, stack, kStack + 18 * sizeof(Address)) == whole);
  CHECK(code.walk(0x200, stack) == whole);
}

#ifdef __x86_64__
TEST_CASE("Past code without a rule, only a call to that code is believed") {
  FakeCode code;
  code.add(0x100, {});
  code.add(0x200, frame_of(24), 0x777);  // Left behind by a call that has returned.
  code.add(0x250, frame_of(8), 0x100);
  code.add(0x300, {UnwindRule::Kind::Outermost}, 0x250);
  CHECK(code.walk(0x100, {0x200, 0, 0x250, 0x300}) == Walk{Unwound::Whole, {0x100, 0x250, 0x300}});
}

TEST_CASE("A call to a function that jumps to code without a rule is believed too") {
  FakeCode code;
  code.add(0x100, {});
  code.add(0x250, frame_of(8), 0x150);
  code.add(0x300, {UnwindRule::Kind::Outermost}, 0x250);
  CHECK(code.walk(0x100, {0, 0x250, 0x300}) == Walk{Unwound::Cut, {0x100}});
  code.jumps.emplace(0x150, 0x100);
  CHECK(code.walk(0x100, {0, 0x250, 0x300}) == Walk{Unwound::Whole, {0x100, 0x250, 0x300}});
}
#endif

TEST_CASE("A stack pointer that was saved beneath the copied stack is found again in the frame") {
  FakeCode code;
  code.add(0x100, {UnwindRule::Kind::Call, {kSp, 1, -8, 8}, {kSp, 2, -8, 0}, {kSp, 2, -8, -8}});
  code.add(0x200, by_frame_pointer(), 0x100);
  code.add(0x220, frame_of(40), 0x100);
  code.add(0x250, frame_of(8), 0x777);
  code.add(0x300, {UnwindRule::Kind::Outermost});
  const auto slot = [](Address index) { return kStack + index * sizeof(Address); };
  // The call at 0x220 has returned, and its address would also lead to the thread's first frame.
  std::vector<Address> stack{0, slot(4), 0x220, slot(6), 0x200, 0, 0, 0x300};
  CHECK(code.walk(0x100, stack) == Walk{Unwound::Whole, {0x100, 0x200, 0x300}});

  SECTION("and no return address is believed without it") {
    stack[1] = 0;
    CHECK(code.walk(0x100, stack) == Walk{Unwound::Cut, {0x100}});
  }
  SECTION("nor a word that leads to a call of another function") {
    CHECK(code.walk(0x100, {slot(2), 0, 0x250, 0x300}) == Walk{Unwound::Cut, {0x100}});
  }
}

TEST_CASE("The caller of a leaf is found without the link register") {
  const auto link_register = static_cast<std::uint8_t>(os::kArchitecture.second_base);
  const auto with_record_at = [](std::int32_t offset, std::int32_t size) {
    return UnwindRule{
        UnwindRule::Kind::Call, {kSp, 0, size}, {kSp, 1, offset + 8}, {kSp, 1, offset}};
  };
  FakeCode code;
  code.add(0x100, {UnwindRule::Kind::Call, {kSp}, {link_register}, {kFp}});
  code.add(0x400, {UnwindRule::Kind::Outermost});
  const Address outer_record = kStack + 32;

  SECTION("by the call that has entered it, past a stale record") {
    code.add(0x200, with_record_at(16, 32), 0x100);
    code.add(0x300, with_record_at(0, 16), 0x200);
    code.add(0x350, with_record_at(0, 16), 0x777);
    CHECK(code.walk(0x100, {outer_record, 0x350, outer_record, 0x300, 0, 0x400}) ==
          Walk{Unwound::Inferred, {0x100, 0x200, 0x300, 0x400}});
  }
  SECTION("and never as an outer function that also calls the leaf") {
    code.add(0x300, by_frame_pointer(), 0x100);
    code.add(0x350, with_record_at(0, 16));
    code.add(0x400, {UnwindRule::Kind::Outermost}, 0x300);
    CHECK(code.walk(0x100, {kStack + 16, 0x350, outer_record, 0x300, 0, 0x400}) ==
          Walk{Unwound::Inferred, {0x100, 0, 0x350, 0x300, 0x400}});
  }
  SECTION("or as a gap, if it was called through a pointer") {
    code.add(0x300, with_record_at(0, 16));
    CHECK(code.walk(0x100, {outer_record, 0x300, 0, 0, 0, 0x400}) ==
          Walk{Unwound::Inferred, {0x100, 0, 0x300, 0x400}});
    CHECK(code.walk(0x100, {0, 0, outer_record, 0x300, 0, 0x400}) == Walk{Unwound::Cut, {0x100}});
    CHECK(code.walk(0x100, {outer_record, 0x300, 0, 0, 0, 0}) == Walk{Unwound::Cut, {0x100}});
  }
}

TEST_CASE("Unwinding garbage ends, and never climbs down the stack") {
  FakeCode code;
  code.add(1, frame_of(8));
  code.add(2, by_frame_pointer());
  code.add(3, {});
  code.add(4, frame_of(-8));
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    std::vector<Address> stack(64);
    for (Address& word : stack)
      word = random() % 2 == 0 ? random() % 5 : kStack + random() % 64 * 8;
    const auto [result, functions] = code.walk(1 + random() % 4, stack, stack[0]);
    REQUIRE(result != Unwound::Whole);
    REQUIRE(functions.size() <= stack.size() + 1);
  }
}

TEST_CASE("Symbols read as their authors wrote them") {
  CHECK(readable_name("_ZN2ns6Solver4stepEid", "a.so") == "ns::Solver::step");
  CHECK(readable_name("_ZNK2ns1FclEv.cold", "a.so") == "ns::F::operator()");
  CHECK(readable_name("_ZN8__main__4distB2v1Ed", "[jit]") == "__main__::dist");
  CHECK(readable_name("dgemm_kernel.isra.0", "a.so") == "dgemm_kernel");
  CHECK(readable_name("__solver_MOD_step", "a.so") == "solver::step");
  CHECK(readable_name("_Znot_mangled", "a.so") == "_Znot_mangled");
  const char* mpi4py = "MPI.cpython-312-x86_64-linux-gnu.so";
  CHECK(readable_name("__pyx_pw_6mpi4py_3MPI_4Comm_281bcast", mpi4py) == "Comm.bcast");
  CHECK(readable_name("__pyx_tp_dealloc_6mpi4py_3MPI_Comm", mpi4py) == "Comm.__dealloc__");
  CHECK(readable_name("__pyx_f_6mpi4py_3MPI_PyMPI_bcast", mpi4py) == "PyMPI_bcast");
  CHECK(readable_name("__pyx_pw_4fast_3sum_squares", "fast.so") == "sum_squares");
}

TEST_CASE("mypyc's symbols read as Python names") {
  CHECK(readable_name("CPyDef_heavy", "a.so") == "heavy");
  CHECK(readable_name("CPyPy_Grid___relax", "a.so") == "Grid.relax");
  CHECK(readable_name("CPyDef_Grid_____init__.cold", "a.so") == "Grid.__init__");
  CHECK(readable_name("CPyDef_solver___Grid____step", "a.so") == "solver.Grid._step");
  CHECK(readable_name("CPyDef____3_odd___3_name", "a.so") == "___odd___name");
  CHECK(readable_name("CPyDef___top_level__", "a.so") == "<module>");
  CHECK(readable_name("CPyTagged_Add", "a.so") == "CPyTagged_Add");
}

TEST_CASE("MPI calls have their standard names") {
  CHECK(mpi_call_name("PMPI_Bcast_c", "libmpi.so.12") == "MPI_Bcast");
  CHECK(mpi_call_name("MPI_Gatherv", "libmpi.so.40") == "MPI_Gatherv");
  CHECK(mpi_call_name("internal_Waitall.cold", "libmpi.so.12") == "MPI_Waitall");
  CHECK(mpi_call_name("ompi_mpi_finalize", "libmpi.so.40") == "MPI_Finalize");
  CHECK_FALSE(mpi_call_name("internal_Waitall", "libother.so"));
  CHECK_FALSE(mpi_call_name("MPIR_Bcast", "libmpi.so.12"));
  CHECK_FALSE(mpi_call_name("MPI_NULL_COPY_FN", "libmpi.so.12"));
}
