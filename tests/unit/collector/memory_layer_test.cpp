// The parts of the memory layer that need no interpreter.
#include <map>
#include <memory>
#include <vector>

#include "catch.hpp"
#include "memory/byte_sampler.hpp"
#include "memory/mapping_list.hpp"

using namespace pysample::collector;

namespace {

double weight_of(ByteSampler& sampler, std::uint64_t size, Random& random) {
  return sampler.skips(size) ? 0 : static_cast<double>(sampler.weigh(size, random));
}

}  // namespace

TEST_CASE("each size in a loop gets its own bytes, also if the loop is as long as a gap") {
  const std::vector<std::uint64_t> sizes =
      GENERATE(std::vector<std::uint64_t>{kSampleBytes - 1024, 1024},
               std::vector<std::uint64_t>{500, 2 * kSampleBytes - 1, 2 * kSampleBytes, 1 << 30});
  constexpr int kRounds = 300'000;
  Random random{1};
  ByteSampler sampler{};
  std::map<std::uint64_t, double> weights, thinned;
  for (int round = 0; round < kRounds; ++round) {
    for (const std::uint64_t size : sizes) {
      const double weight = weight_of(sampler, size, random);
      if (weight == 0) continue;
      weights[size] += weight;
      thinned[size] += static_cast<double>(
          thin_out(static_cast<std::uint64_t>(weight), 3 * kSampleBytes, random));
    }
  }
  for (const std::uint64_t size : sizes) {
    CHECK(weights[size] / kRounds == Approx(size).epsilon(0.03));
    CHECK(thinned[size] / kRounds == Approx(size).epsilon(0.05));
  }
}

TEST_CASE("a thread's first block is sampled like any other") {
  constexpr int kThreads = 200'000;
  const std::uint64_t size = GENERATE(1000, 20'000);
  Random random{2};
  double total = 0;
  for (int thread = 0; thread < kThreads; ++thread) {
    ByteSampler sampler{};
    total += weight_of(sampler, size, random);
  }
  CHECK(total / kThreads == Approx(size).epsilon(0.03));
}

TEST_CASE("the set of blocks agrees with a map, also for addresses that share a bit") {
  const auto blocks = std::make_unique<BlockSet>();
  std::map<std::uintptr_t, std::uint64_t> expected;
  Random random{3};
  bool agrees = true;
  for (std::uint64_t step = 1; step < 20'000; ++step) {
    const std::uintptr_t address = 8 * (1 + random.below(600)) + (random.below(3) << 28);
    const auto known = expected.extract(address);
    agrees = agrees && (!known || blocks->may_hold(address)) &&
             blocks->remove(address).value_or(Share()).bytes == (known ? known.mapped() : 0);
    if (!known) agrees = agrees && blocks->insert(address, {expected[address] = step});
  }
  CHECK(agrees);
  for (const auto& [address, bytes] : expected) blocks->remove(address);
  CHECK(
      std::ranges::none_of(expected, [&](const auto& old) { return blocks->may_hold(old.first); }));
}

TEST_CASE("a full set refuses a block, and takes one again after a removal") {
  const auto blocks = std::make_unique<BlockSet>();
  std::uintptr_t count = 0;
  while (blocks->insert(4096 * (count + 1), {})) ++count;
  CHECK(count == BlockSet::kCapacity);
  CHECK(blocks->remove(4096));
  CHECK(blocks->insert(16, {}));
}

TEST_CASE("a mapping is released in parts, and its one block with the last part") {
  const auto mappings = std::make_unique<MappingList>();
  const auto release = [&](std::uintptr_t start, std::uintptr_t end) {
    std::pair<int, int> sum;
    CHECK(mappings->remove(start, end, [&](const Share& share) {
      sum.first += static_cast<int>(share.bytes);
      sum.second += static_cast<int>(share.block_parts);
    }));
    return sum;
  };
  mappings->insert(100, {100, 1});
  mappings->insert(300, {100, 1});
  CHECK(release(200, 300) == std::pair(0, 0));
  CHECK(release(140, 160) == std::pair(20, 0));
  CHECK(release(190, 310) == std::pair(20, 0));
  CHECK(release(0, 1000) == std::pair(160, 2));
  CHECK(release(0, 1000) == std::pair(0, 0));
}
