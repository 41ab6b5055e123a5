// The names that a stripped library keeps in its .gnu_debugdata section.
#include <lzma.h>

#include "catch.hpp"
#include "fake_address_space.hpp"
#include "pysample/native/elf_file.hpp"
#include "pysample/native/symbols.hpp"

using namespace pysample;

namespace {

std::string packed_with_xz(const std::string& bytes) {
  std::vector<std::uint8_t> packed(lzma_stream_buffer_bound(bytes.size()));
  std::size_t size = 0;
  REQUIRE(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, nullptr,
                                  reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size(),
                                  packed.data(), &size, packed.size()) == LZMA_OK);
  return {packed.data(), packed.data() + size};
}

std::string mini_debug_info() {
  return packed_with_xz(fake::Elf{.functions = {"__entry_alias", "hidden"}}.image());
}

// The library's only table is that of its exports, which names its first function.
std::string stripped_library(const std::string& debug_data) {
  std::string image = fake::Elf{.functions = {"entry"}, .data_section = ".gnu_debugdata"}.image();
  const std::string table = ".symtab";
  image.replace(image.find(table), table.size(), ".dynsym");
  return image.replace(fake::Elf::kData, debug_data.size(), debug_data);
}

std::string first_two_names(const std::string& library) {
  fake::AddressSpace space;
  space.files().contents["/lib/libsolver.so"] = library;
  const native::Symbols symbols({.path = "/lib/libsolver.so"}, space.files(), space.memory(),
                                false);
  return symbols.name_at(fake::Elf::kCode) + "," +
         symbols.name_at(fake::Elf::kCode + fake::Elf::kFunctionBytes);
}

}  // namespace

TEST_CASE("MiniDebugInfo adds to the exported names") {
  CHECK(first_two_names(stripped_library(mini_debug_info())) == "entry,hidden");
}

TEST_CASE("Damaged MiniDebugInfo leaves the exported names") {
  const std::string whole = mini_debug_info();
  std::string changed = whole;
  changed[whole.size() / 2] ^= 1;
  for (const std::string& data : {changed, whole.substr(0, whole.size() / 2), std::string("not xz"),
                                  packed_with_xz("not ELF"), packed_with_xz("")}) {
    CHECK(first_two_names(stripped_library(data)) == "entry,");
  }
}

TEST_CASE("MiniDebugInfo that unpacks to more than the limit is not read") {
  const auto file = native::ElfFile::of_image(stripped_library(mini_debug_info()));
  CHECK(file->mini_debug_file(fake::Elf::kSize) != nullptr);
  CHECK(file->mini_debug_file(fake::Elf::kSize - 1) == nullptr);
}
