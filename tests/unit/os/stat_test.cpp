#include "pysample/os/stat.hpp"

#include "catch.hpp"

namespace pysample::os {
namespace {

TEST_CASE("The fields of stat are found behind a name with brackets and spaces") {
  using std::chrono::milliseconds;
  const auto stat = parse_stat(
      "70 (a) R 1 (b) S 4 5 6 0 -1 68 10 11 12 13 14 15 16 17 20 0 3 0 22 23 0 "
      "18446744073709551615 26 27 28 29 30 31 32 33 34 35 36 37 38 39 40\n");
  REQUIRE(stat);
  CHECK(stat->state == 'S');
  CHECK(std::tuple(stat->parent, stat->group, stat->session) == std::tuple(4, 5, 6));
  CHECK((stat->is_exiting && stat->is_fork));
  CHECK((stat->minor_faults == 10 && stat->major_faults == 12));
  CHECK(stat->user_time == milliseconds(140));
  CHECK(stat->system_time == milliseconds(150));
  CHECK(stat->children_time == milliseconds(330));
  CHECK((stat->threads == 3 && stat->start_ticks == 22 && stat->mapped_bytes == 23));
  CHECK(stat->core == 39);
}

TEST_CASE("A stat that is empty or cut in its name gives nothing") {
  for (const char* text : {"", "70 (a", "70 (a) "}) CHECK_FALSE(parse_stat(text));
}

TEST_CASE("A process has not ended while its main thread alone is a zombie") {
  CHECK_FALSE(Stat{.state = 'Z', .threads = 2}.has_process_ended());
  CHECK(Stat{.state = 'Z', .threads = 1}.has_process_ended());
}

}  // namespace
}  // namespace pysample::os
