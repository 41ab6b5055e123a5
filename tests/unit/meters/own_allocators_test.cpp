#include "own_allocators.hpp"

#include "catch.hpp"

TEST_CASE("only reserved mappings count for the library that has reserved them") {
  const std::string smaps =
      "1000-2000 r-xp 00000000 08:01 7 /lib/libarrow.so\nAnonymous: 0 kB\nVmFlags: rd ex\n"
      "10000-20000 rw-p 00000000 00:00 0\nAnonymous:   12 kB\nVmFlags: rd wr nr\n"
      "20000-30000 rw-p 00000000 00:00 0\nAnonymous:   16 kB\nVmFlags: rd wr ac\n"
      "50000-60000 rw-p 00000000 00:00 0\nAnonymous:   20 kB\nVmFlags: rd wr nr\n";
  const std::vector<pysample::collector::Reservation> reserved{{0x10000, 0x30000, 0x1234}};
  CHECK(pysample::meters::resident_in(smaps, reserved) ==
        pysample::meters::BytesByLibrary{{"libarrow.so", 12 << 10}});
}
