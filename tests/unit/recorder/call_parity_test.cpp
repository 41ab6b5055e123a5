#include "call_parity.hpp"

#include "catch.hpp"

TEST_CASE("A new call shows also when a thread is read twice for one tick") {
  pysample::recorder::CallParity parity;
  CHECK_FALSE(parity.note(7, 1));
  CHECK(parity.note(7, 2));
  const bool before = parity.value();
  parity.note(8, 3);
  parity.note(9, 3);
  CHECK(parity.value() != before);
  parity.note(0, 4);
  parity.note(10, 5);
  CHECK(parity.value() == before);
}
