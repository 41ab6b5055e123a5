#include <random>
#include <string>

#include "catch.hpp"
#include "pysample/cpython/call_sites.hpp"
#include "pysample/cpython/layout.hpp"

using namespace pysample::cpython;

namespace {

// Each of these has the same number in all the versions that the tests use it with.
enum Number : std::uint8_t {
  kCache = 0,
  kPopTop = 1,
  kPushNull = 2,
  kBinaryAdd = 23,
  kReturnValue = 83,
  kLoadConst = 100,
  kJumpForward = 110,
  kJumpAbsolute = 113,
  kPopJumpIfFalse = 114,
  kLoadFast = 124,
  kStoreFast = 125,
  kCallFunction = 131,
  kCallFunctionKw = 141,
  kExtendedArg = 144,
  kPrecall = 166,
  kCall = 171,
  kInstrumentedLine = 254,
};

struct Unit {
  Number opcode;
  std::uint8_t argument = 0;
};

CallSites analyse(int minor, const std::vector<Unit>& units, std::uint32_t stack_size = 8,
                  std::string_view exception_table = {}) {
  std::string bytes;
  for (const Unit& unit : units) {
    bytes += {static_cast<char>(unit.opcode), static_cast<char>(unit.argument)};
  }
  return {opcodes_of(minor), {bytes, exception_table, stack_size}};
}

CallSite call_at(const CallSites& sites, std::uint32_t byte_offset) {
  const CallSite* site = sites.call_at(byte_offset);
  return site != nullptr ? *site : CallSite{};
}

}  // namespace

TEST_CASE("a call site has its slot and its number of arguments, also at a prefix") {
  const CallSites sites = analyse(8, {{kLoadConst},
                                      {kLoadConst},
                                      {kLoadConst},
                                      {kLoadConst},
                                      {kExtendedArg},
                                      {kCallFunctionKw, 1},
                                      {kCallFunction, 1},
                                      {kReturnValue}});
  const CallSite inner{1, CallSlots::Callable, CallArguments::ListedWithNames, 1};
  CHECK(call_at(sites, 8) == inner);
  CHECK(call_at(sites, 10) == inner);
  CHECK(call_at(sites, 12) == CallSite{0, CallSlots::Callable, CallArguments::Listed, 1});
  CHECK(sites.knows(14));
  CHECK(sites.call_at(14) == nullptr);
  CHECK_FALSE(sites.knows(16));
}

TEST_CASE("PRECALL and CALL share their slots") {
  const CallSites sites = analyse(11, {{kLoadConst},
                                       {kPushNull},
                                       {kLoadConst},
                                       {kLoadConst},
                                       {kPrecall, 1},
                                       {kCache},
                                       {kCall, 1},
                                       {kCache},
                                       {kCache},
                                       {kCache},
                                       {kCache},
                                       {kReturnValue}});
  const CallSite site{1, CallSlots::MethodOrNull, CallArguments::Listed, 1};
  CHECK(call_at(sites, 8) == site);
  CHECK(call_at(sites, 12) == site);
  // A frame points at the last cache of a call while a Python function runs.
  CHECK(sites.knows(20));
  CHECK(sites.call_at(20) == nullptr);
}

TEST_CASE("a handler starts at the depth that the exception table gives") {
  const std::vector<Unit> units{{kLoadConst}, {kReturnValue}, {kPushNull}, {kLoadConst},  {kCall},
                                {kCache},     {kCache},       {kCache},    {kReturnValue}};
  CHECK_FALSE(analyse(12, units).knows(8));
  // From 0, of length 1, to the handler at 2, with two values kept and the offset pushed.
  CHECK(call_at(analyse(12, units, 8, "\x80\x01\x02\x05"), 8).slot == 4);
  CHECK_FALSE(analyse(12, units, 8, "\x80\x01\x02").knows(0));
}

TEST_CASE("nothing is known beyond a hidden opcode") {
  const CallSites sites = analyse(
      12,
      {{kPushNull}, {kInstrumentedLine}, {kCall}, {kCache}, {kCache}, {kCache}, {kReturnValue}});
  CHECK(sites.knows(0));
  CHECK_FALSE(sites.knows(2));
  CHECK_FALSE(sites.knows(4));
}

TEST_CASE("nothing is known of bytecode that contradicts itself") {
  REQUIRE(analyse(8, {{kLoadConst}, {kReturnValue}}, 1).knows(0));
  CHECK_FALSE(analyse(8, {{kLoadConst}, {kReturnValue}}, 0).knows(0));
  CHECK_FALSE(analyse(8, {{kPopTop}, {kReturnValue}}).knows(0));
  CHECK_FALSE(analyse(8, {{kLoadConst}}).knows(0));
  CHECK_FALSE(analyse(8, {{kJumpForward, 100}, {kReturnValue}}).knows(0));
  CHECK_FALSE(
      analyse(8, {{kLoadConst}, {kPopJumpIfFalse, 6}, {kLoadConst}, {kReturnValue}}).knows(0));
}

TEST_CASE("random bytecode never gives a slot beyond the stack size") {
  constexpr std::uint32_t kStackSize = 6;
  constexpr std::uint32_t kUnits = 8;
  std::mt19937 random(1);
  int calls = 0;
  for (int trial = 0; trial < 200'000; ++trial) {
    std::vector<Unit> units(kUnits);
    for (Unit& unit : units)
      unit = {static_cast<Number>(random()), static_cast<std::uint8_t>(random() % 4)};
    const CallSites sites =
        analyse(kOldestMinor + trial % (kNewestMinor - kOldestMinor + 1), units, kStackSize);
    for (std::uint32_t offset = 0; offset < 2 * kUnits; offset += 2) {
      if (sites.call_at(offset) == nullptr) continue;
      ++calls;
      REQUIRE(sites.call_at(offset)->slot < kStackSize);
    }
  }
  CHECK(calls > 0);
}

TEST_CASE("a result replaces its operand only if the next round of the loop gets it back") {
  const auto replaces = [](std::vector<Unit> more, std::uint8_t target) {
    std::vector<Unit> units{{kLoadFast, 0}, {kLoadFast, 1}, {kBinaryAdd}, {kStoreFast, target}};
    units.insert(units.end(), more.begin(), more.end());
    const CallSites sites = analyse(8, units);
    const OperationSite* site = sites.operation_around(4);
    REQUIRE(site != nullptr);
    CHECK((site->action == Action::Add && site->slot == 0 && site->slot_count == 2));
    return site->replaces_operand;
  };
  CHECK(replaces({{kJumpAbsolute, 0}}, 0));
  CHECK(replaces({{kJumpAbsolute, 0}}, 1));
  CHECK_FALSE(replaces({{kJumpAbsolute, 0}}, 2));
  CHECK_FALSE(replaces({{kLoadConst}, {kStoreFast, 0}, {kJumpAbsolute, 0}}, 0));
  CHECK_FALSE(replaces({{kLoadConst}, {kReturnValue}}, 0));
}
