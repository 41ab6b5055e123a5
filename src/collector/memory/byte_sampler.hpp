// Chooses the blocks to follow, so that the sum of their weights estimates any sum of sizes without
// bias.
#pragma once

#include <cstdint>
#include <ctime>

namespace pysample::collector {

inline constexpr std::uint64_t kSampleBytes = 16 << 10;

// Spreads the bits of two numbers over the whole result.
inline std::uint64_t mix(std::uint64_t left, std::uint64_t right) {
  const std::uint64_t product = (left ^ right) * 0x9E3779B97F4A7C15;  // 2^64 over the golden ratio.
  return (product ^ product >> 32) + left;
}

struct Random {
  std::uint64_t state;  // 0 before the first number.

  std::uint64_t below(std::uint64_t limit) {
    if (state == 0) [[unlikely]]
      state = seed();
    // Knuth's constants for a linear congruential generator, of which only the high bits are good.
    state = state * 6364136223846793005 + 1442695040888963407;
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(state) * limit >> 64);
  }

 private:
  // Threads that follow one another often have the same address, so the time tells them apart.
  [[nodiscard, gnu::noinline]] std::uint64_t seed() const {
    timespec now{};
    ::clock_gettime(CLOCK_MONOTONIC, &now);
    return mix(mix(reinterpret_cast<std::uintptr_t>(this), now.tv_sec), now.tv_nsec);
  }
};

// Marks random points among all the bytes that one thread allocates, kSampleBytes apart on average.
// A small block weighs kSampleBytes for each point in it. A large block weighs its own size.
struct ByteSampler {
  std::uint64_t until_point;  // 0 before the first block.

  // If this is false, the block must be given to `weigh`.
  bool skips(std::uint64_t size) {
    if (size >= until_point) [[unlikely]]
      return false;
    until_point -= size;
    return true;
  }

  std::uint64_t weigh(std::uint64_t size, Random& random) {
    if (size >= 2 * kSampleBytes) return size;
    // The first point is as far away as it would be from a random byte. Otherwise the first blocks
    // of each thread would never be sampled.
    while (until_point == 0) {
      const std::uint64_t distance = 1 + random.below(2 * kSampleBytes);
      if (distance <= gap(random)) until_point = distance;
    }
    std::uint64_t weight = 0;
    for (; until_point <= size; until_point += gap(random)) weight += kSampleBytes;
    until_point -= size;
    return weight;
  }

 private:
  // Equal gaps could fall in step with a loop. These vary enough to prevent that, and give a
  // twelfth of the variance that independent points would.
  static std::uint64_t gap(Random& random) {
    return kSampleBytes / 2 + random.below(kSampleBytes + 1);
  }
};

// Either drops a sample that weighs less than `least`, by giving 0, or raises it to that weight.
inline std::uint64_t thin_out(std::uint64_t weight, std::uint64_t least, Random& random) {
  if (weight >= least) return weight;
  return random.below(least) < weight ? least : 0;
}

}  // namespace pysample::collector
