#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <random>

#include "catch.hpp"
#include "pysample/os/memory_copy.hpp"
#include "pysample/os/memory_map.hpp"

using namespace pysample::os;

namespace {

// Pages of this very process, which it may always read.
struct Pages {
  static constexpr std::size_t kCount = 16;
  const std::size_t page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t size = kCount * page;
  char* bytes = static_cast<char*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

  mutable ProcessMemory live{getpid()};

  ~Pages() { munmap(bytes, size); }
  [[nodiscard]] Address at(std::size_t offset) const {
    return reinterpret_cast<Address>(bytes) + offset;
  }
};

}  // namespace

TEST_CASE("A predicted read gives the bytes of the moment of the copy") {
  const Pages pages;
  ReadPlan plan;
  MemoryCopy copy;
  copy.take(pages.live, plan);
  pages.bytes[100] = 1;
  CHECK(copy.read<char>(pages.at(100)) == 1);

  pages.bytes[100] = 2;
  copy.take(pages.live, plan);
  pages.bytes[100] = 3;
  CHECK(copy.read<char>(pages.at(100)) == 2);
}

TEST_CASE("Any sequence of reads agrees with the memory, around a hole too") {
  const Pages pages;
  const Range hole{5 * pages.page, 6 * pages.page};
  std::mt19937 random(7);
  ReadPlan plan;
  MemoryCopy copy;
  for (int round = 0; round < 60; ++round) {
    const bool has_hole = round % 3 == 2;
    mprotect(pages.bytes + hole.start, hole.size(), PROT_READ | PROT_WRITE);
    for (std::size_t i = 0; i < pages.size; ++i) pages.bytes[i] = static_cast<char>(random());
    if (has_hole) mprotect(pages.bytes + hole.start, hole.size(), PROT_NONE);
    copy.take(pages.live, plan);
    for (int read = 0; read < 20; ++read) {
      const std::size_t size = 1 + random() % 6000;
      const std::size_t start = random() % (pages.size - size);
      const bool meets_hole = has_hole && start < hole.end && start + size > hole.start;
      const std::size_t readable = meets_hole ? hole.start - std::min(start, hole.start) : size;
      REQUIRE(copy.bytes(pages.at(start), size) == std::string(pages.bytes + start, readable));
    }
  }
}

TEST_CASE("A stack is copied up to its first unreadable page") {
  const Pages pages;
  mprotect(pages.bytes + 2 * pages.page, pages.page, PROT_NONE);
  ReadPlan plan;
  MemoryCopy copy;
  copy.take(pages.live, plan, {pages.at(40), pages.at(pages.size)});
  CHECK(copy.stack().range() == Range{pages.at(40), pages.at(2 * pages.page)});
}

TEST_CASE("A memory map yields code and headers, with paths as they are") {
  const auto mappings = parse_code_mappings(
      "1000-2000 r--p 00000000 08:01 7     /a b/lib.so (deleted)\n"
      "2000-3000 r-xp 00001000 08:01 7     /a b/lib.so (deleted)\n"
      "3000-4000 rw-p 00002000 08:01 7     /a b/lib.so (deleted)\n"
      "4000-5000 rw-p 00000000 00:00 0     [heap]\n"
      "5000-6000 rwxp 00000000 00:00 0 \n");
  REQUIRE(mappings.size() == 3);
  CHECK_FALSE(mappings[0].executable);
  CHECK(mappings[1].range == Range{0x2000, 0x3000});
  CHECK(mappings[1].offset == 0x1000);
  CHECK(mappings[1].path == "/a b/lib.so");
  CHECK(mappings[2].path.empty());
}
