#include "birth_watch.hpp"

#include "catch.hpp"

namespace pysample::capture {
namespace {

// Which of the ticks, 10 ms apart, search if they read these ids.
std::string searches_for(const std::vector<pid_t>& newest_ids) {
  BirthWatch watch;
  std::string searches;
  Clock::time_point now;
  for (const pid_t id : newest_ids)
    searches += watch.should_search(id, now += std::chrono::milliseconds(10)) ? 'x' : '.';
  return searches;
}

TEST_CASE("A new id is searched for at once, and again in case its task was not yet listed") {
  CHECK(searches_for({7, 7, 7, 7, 8, 8, 8}) == "xx..xx.");
}

TEST_CASE("Without new ids the search is rare") {
  CHECK(searches_for(std::vector(13, 7)) == "xx.........x.");
}

TEST_CASE("Every tick searches if the kernel tells no id") {
  CHECK(searches_for({0, 0, 0, 0}) == "xxxx");
}

}  // namespace
}  // namespace pysample::capture
