#include "pysample/meters/child_ledger.hpp"

#include <unistd.h>

#include "catch.hpp"

namespace pysample::meters {
namespace {

using namespace std::chrono_literals;

constexpr pid_t kGone = 1 << 23;  // The kernel gives out no id as large as this.

TEST_CASE("What the known children do not explain was missed") {
  ChildLedger ledger;
  ChildLedger::Account(ledger, 0, kGone).explain(3s);
  CHECK(ledger.missed(0) == 0s);
  ledger.add_reaped(0, 5s);
  CHECK(ledger.missed(0) == 2s);
  CHECK(ledger.missed(1) == 0s);
}

TEST_CASE("A child that was reaped before its last reading is not taken for a missed one") {
  ChildLedger ledger;
  {
    ChildLedger::Account child(ledger, 0, kGone);
    ledger.add_reaped(0, 101s);
    CHECK(ledger.missed(0) == 0s);
    child.explain(100s);
  }
  CHECK(ledger.missed(0) == 1s);
}

TEST_CASE("A living child holds nothing up, and its end takes nothing back") {
  ChildLedger ledger;
  {
    ChildLedger::Account child(ledger, 0, ::getpid());
    child.explain(100s);
    ledger.add_reaped(0, 1s);
    CHECK(ledger.missed(0) == 1s);
  }
  CHECK(ledger.missed(0) == 1s);
}

}  // namespace
}  // namespace pysample::meters
