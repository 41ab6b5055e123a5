#include "pysample/resources/shared_pages.hpp"

#include "catch.hpp"

using namespace std::chrono_literals;
using pysample::profile::Counter;
using pysample::profile::Usage;
using pysample::resources::PageShares;
using pysample::resources::SharedPages;

namespace {

// A parent of 400 MiB, with the pid 1, and its fork.
struct Family {
  explicit Family(bool is_rank = false)
      : pages(is_rank, [this](const std::vector<pid_t>& pids) {
          ++walks;
          return std::vector<std::optional<PageShares>>(
              pids.size(), PageShares{common_kib / pids.size() * (pids.size() - 1)});
        }) {
    parent[Counter::ResidentKiB] = child[Counter::ResidentKiB] = common_kib;
    pages.add(&parent, 1, parent, SharedPages::Origin::Exec, now);
  }

  // Reads `usage` ten times a second, and returns the number of walks meanwhile.
  int run(Usage& usage, std::chrono::seconds duration, std::uint64_t faults_each_time) {
    walks = 0;
    for (const auto end = now + duration; now < end; now += 100ms) {
      usage[Counter::MinorFaults] += faults_each_time;
      pages.update(&usage, usage, now);
    }
    return walks;
  }

  std::uint64_t relatives_share(Usage& usage) const {
    Usage reported = usage;
    pages.copy_shares(&usage, reported);
    return reported[Counter::RelativesShareKiB];
  }

  std::uint64_t common_kib = 400 << 10;
  int walks = 0;
  Usage parent, child;
  SharedPages::Clock::time_point now{1h};
  SharedPages pages;
};

}  // namespace

TEST_CASE("a process on its own is never walked, and a rank ever more seldom") {
  Family alone, rank(true);
  CHECK(alone.run(alone.parent, 60s, 10'000) == 0);
  CHECK_FALSE(alone.pages.awaits_walk());
  CHECK(rank.pages.awaits_walk());
  CHECK(rank.run(rank.parent, 60s, 0) <= 6 + 60 / 5.12);
  CHECK_FALSE(rank.pages.awaits_walk());
}

TEST_CASE("a fork adds nothing until it is walked, and is walked only while it changes") {
  Family family;
  family.pages.add(&family.child, 2, family.child, SharedPages::Origin::NewFork, family.now);
  CHECK(family.relatives_share(family.child) == 400 << 10);
  CHECK(family.pages.awaits_walk());
  family.run(family.child, 5s, 0);
  CHECK(family.relatives_share(family.child) + family.relatives_share(family.parent) == 400 << 10);
  CHECK(family.run(family.child, 60s, 0) == 0);

  family.common_kib = 100 << 10;
  family.run(family.child, 1s, 10'000);
  CHECK(family.relatives_share(family.child) + family.relatives_share(family.parent) == 100 << 10);
  // Temporaries cause faults too, but copy nothing. They get one walk in eight.
  CHECK(family.run(family.child, 60s, 10'000) <= 60 / 0.64);
}

TEST_CASE("a fork that is older than pysample is walked at once") {
  Family family;
  family.pages.add(&family.child, 2, family.child, SharedPages::Origin::OldFork, family.now);
  CHECK(family.relatives_share(family.child) + family.relatives_share(family.parent) == 400 << 10);
}

TEST_CASE("what a process frees just before its walk is nobody's share") {
  SharedPages pages(true, [](const std::vector<pid_t>&) {
    return std::vector<std::optional<PageShares>>{
        PageShares{.of_shared_memory = 30, .all_mapped = 30, .all_private = 5}};
  });
  Usage usage;
  usage[Counter::ResidentKiB] = 100;
  usage[Counter::SharedMemoryKiB] = 80;
  const SharedPages::Clock::time_point now{1h};
  pages.add(&usage, 1, usage, SharedPages::Origin::Exec, now);
  REQUIRE(pages.update(&usage, usage, now));
  pages.copy_shares(&usage, usage);
  CHECK(usage[Counter::SharedMemoryKiB] == usage[Counter::ShareOfSharedMemoryKiB]);
  CHECK(usage[Counter::ResidentKiB] == 35);
}

TEST_CASE("a block that is still being freed after a walk does not count again") {
  SharedPages pages(true, [](const std::vector<pid_t>&) {
    return std::vector<std::optional<PageShares>>{PageShares{.all_private = 25}};
  });
  const SharedPages::Clock::time_point now{1h};
  const auto reported_for = [&](std::uint64_t resident_kib) {
    Usage usage;
    usage[Counter::ResidentKiB] = resident_kib;
    pages.update(&pages, usage, now);
    pages.copy_shares(&pages, usage);
    return usage[Counter::ResidentKiB];
  };
  pages.add(&pages, 1, Usage(), SharedPages::Origin::Exec, now);
  CHECK(reported_for(216) == 25);
  CHECK(reported_for(167) == 25);
  CHECK(reported_for(180) == 180);
}

TEST_CASE("pages that a process maps between two measurements count once") {
  // The first process has an array to itself when it is measured. Then the second maps all of it.
  SharedPages pages(false, [](const std::vector<pid_t>&) {
    return std::vector<std::optional<PageShares>>{
        PageShares{.of_shared_memory = 200, .all_mapped = 200},
        PageShares{.of_shared_memory = 100, .all_mapped = 200, .mapped_meanwhile = 200}};
  });
  Usage first, second;
  first[Counter::ResidentKiB] = first[Counter::SharedMemoryKiB] = 200;
  const SharedPages::Clock::time_point now{1h};
  pages.add(&first, 1, first, SharedPages::Origin::Exec, now);
  pages.add(&second, 2, second, SharedPages::Origin::Exec, now);
  REQUIRE(pages.update(&first, first, now));
  pages.copy_shares(&first, first);
  pages.copy_shares(&second, second);
  CHECK(first[Counter::ShareOfSharedMemoryKiB] + second[Counter::ShareOfSharedMemoryKiB] == 200);
}
