#include <algorithm>
#include <random>

#include "catch.hpp"
#include "pysample/recorder/merge.hpp"

using namespace pysample::recorder;
using Ids = std::vector<pysample::profile::FrameId>;

namespace {

constexpr pysample::profile::FrameId kGap = 99;

Ids merged(const std::vector<NativeItem>& native, const std::vector<PythonItem>& python,
           bool is_cut = false) {
  Ids ids;
  merge({native, python, is_cut, kGap}, ids);
  return ids;
}

// memcpy < eval < sorted < eval < main < __libc_start_main < _start
std::vector<NativeItem> callback_stack() {
  return {{10, Role::CLibrary, 100}, {0, Role::EvalLoop, 200}, {11, Role::Shown, 300},
          {0, Role::EvalLoop, 400},  {0, Role::Hidden, 500},   {12, Role::CLibrary, 600},
          {13, Role::Shown, 700}};
}

}  // namespace

TEST_CASE("Python frames go where their anchors lie") {
  CHECK(merged(callback_stack(), {{1, 250}, {2, 450}, {3, 450}}) == Ids{10, 1, 11, 2, 3});
}

TEST_CASE("Without anchors each eval loop runs one frame, counted from the outside") {
  CHECK(merged(callback_stack(), {{1}, {2}}) == Ids{10, 1, 11, 2});
  CHECK(merged(callback_stack(), {{2}}) == Ids{10, 11, 2});
  CHECK(merged(callback_stack(), {{1}, {2}, {3}}) == Ids{10, kGap, 1, 2, 3});
}

TEST_CASE("A cut native stack shows as a gap, and loses no Python frame") {
  const std::vector<NativeItem> kernel{{20, Role::Shown, 100}};
  CHECK(merged(kernel, {{1, 250}, {2, 450}}, true) == Ids{20, kGap, 1, 2});
  CHECK(merged(kernel, {}, true) == Ids{20, kGap});
  CHECK(merged({}, {{1, 250}, {2, 450}}) == Ids{1, 2});
}

TEST_CASE("Whatever the native stack, all Python frames come out, in order") {
  std::mt19937 random(11);
  for (int round = 0; round < 2000; ++round) {
    std::vector<NativeItem> native(random() % 8);
    for (auto& item : native) item = {50, static_cast<Role>(random() % 4), random() % 900};
    const bool anchored = random() % 2 == 0;
    std::vector<PythonItem> python;
    Ids expected;
    for (unsigned id = random() % 6; id > 0; --id) {
      python.push_back({expected.emplace_back(id), anchored ? 1 + random() % 900 : 0});
    }
    Ids ids = merged(native, python, random() % 2 == 0);
    std::erase_if(ids, [](auto id) { return id >= 50; });
    REQUIRE(ids == expected);
  }
}

TEST_CASE("Without a native stack, the gap lies beneath the function that Python called") {
  const std::vector<NativeItem> callee{{20, Role::Shown}};
  const std::vector<PythonItem> python{{1, 250}, {2, 450}};
  Ids ids;
  merge({callee, python, false, kGap, true}, ids);
  CHECK(ids == Ids{kGap, 20, 1, 2});
}

TEST_CASE("A greenlet's stack ends where the greenlet began") {
  // sorted < eval < the greenlet library < another greenlet's map < eval < _start
  const std::vector<NativeItem> native{{10, Role::Shown, 100},       {0, Role::EvalLoop, 200},
                                       {30, Role::Shown, 300, true}, {31, Role::Shown, 400, true},
                                       {11, Role::Shown, 500},       {0, Role::EvalLoop, 600},
                                       {13, Role::Shown, 700}};
  for (const bool is_cut : {false, true}) {
    CHECK(merged(native, {{1, 250}}, is_cut) == Ids{10, 1});
    CHECK(merged(native, {{1}}, is_cut) == Ids{10, 1});
  }
}

TEST_CASE("During a switch of greenlets, no native frame is placed among the Python frames") {
  std::vector<NativeItem> native = callback_stack();
  native.insert(native.begin() + 1, {{30, Role::Shown, 120, true}, {31, Role::Shown, 140, true}});
  CHECK(merged(native, {{1, 250}, {2, 450}}) == Ids{10, 30, kGap, 1, 2});
  CHECK(merged(native, {{1}, {2}}) == Ids{10, 30, kGap, 1, 2});
}

TEST_CASE("A gap beneath a call leaves the native frames between the Python frames in place") {
  std::vector<NativeItem> native = callback_stack();
  native.front() = {20, Role::Shown};
  const std::vector<PythonItem> python{{1, 250}, {2, 450}};
  Ids ids;
  merge({native, python, false, kGap, true}, ids);
  CHECK(ids == Ids{kGap, 20, 1, 11, 2});
}
