#include "call_numbers.hpp"

#include "catch.hpp"

namespace pysample::recorder {

TEST_CASE("Each new call at a line gets another number, and a long call keeps its own") {
  CallNumbers numbers;
  const auto number_of = [&](std::uint32_t line, std::uint64_t identity) {
    return numbers.numbered({.operation = {.line = line}, .call_identity = identity})
        .operation.call;
  };
  const std::uint32_t long_call = number_of(9, 1234);
  std::uint32_t before = 0;
  for (std::uint64_t step = 0; step < 40; ++step) {
    const std::uint32_t number = number_of(5, step % 2 == 0 ? 16 : 16 + 15 * 16);
    CHECK((number != before && number >= 1 && number <= profile::Operation::kCallValues));
    before = number;
    CHECK(number_of(9, 1234) == long_call);
  }
  CHECK(number_of(5, 0) == 0);
}

}  // namespace pysample::recorder
