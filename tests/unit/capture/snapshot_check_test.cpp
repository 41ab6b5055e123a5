// When a snapshot's native stack may be joined to a Python stack that was read later.
#include "snapshot_check.hpp"

#include <array>

#include "catch.hpp"

namespace {

namespace native = pysample::native;
using pysample::capture::is_still_in_call;

// A library's function, called by the eval loop, called by the start of the stack.
struct CallInSnapshot {
  static constexpr pysample::os::Address kStack = 0x1000, kEvalLoop = 0x5000;

  native::Module python{.name = "python3"};
  native::Module library{.name = "libsolver.so"};
  native::Module start{.name = "libc.so.6"};
  std::array<native::NativeFrame, 3> frames{{{{&library}, kStack},
                                             {{&python, kEvalLoop, kEvalLoop}, kStack + 0x100},
                                             {{&start}, kStack + 0x200}}};
  std::array<std::byte, 0x300> then{}, now{};

  [[nodiscard]] bool may_join(pysample::os::Address anchor) const {
    return is_still_in_call(
        {.frames = frames,
         .is_whole = true,
         .then = {kStack, then},
         .now = {kStack, now},
         .has_python_frames = true,
         .eval_loop = kEvalLoop,
         .is_interpreter = [this](const native::Module& module) { return &module == &python; },
         .anchor = anchor});
  }
};

}  // namespace

TEST_CASE_METHOD(CallInSnapshot, "a snapshot counts while the call's return address stays") {
  CHECK(may_join(kStack + 0x180));
  CHECK(may_join(0));
  now[0xf8] = std::byte{1};
  CHECK_FALSE(may_join(kStack + 0x180));
}

TEST_CASE_METHOD(CallInSnapshot, "a snapshot of another greenlet never counts") {
  CHECK_FALSE(may_join(kStack + 0x280));
  CHECK_FALSE(may_join(kStack + 0x80));
  start.name = "_greenlet.cpython-39-x86_64-linux-gnu.so";
  CHECK(may_join(kStack + 0x180));
  CHECK_FALSE(may_join(0));
}
