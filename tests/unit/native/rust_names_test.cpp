#include "rust_names.hpp"

#include <fmt/format.h>

#include "catch.hpp"
#include "pysample/native/names.hpp"

using namespace pysample;

namespace {

std::string rust_name(std::string_view symbol) {
  return native::rust::demangle(symbol).value_or("refused");
}

// The name of a::f with the given generic arguments.
std::string rust_instance(const std::string& arguments) {
  return rust_name("_RINvC1a1f" + arguments + "E");
}

}  // namespace

TEST_CASE("Rust's legacy symbols lose their hash and their escapes") {
  CHECK(rust_name("_ZN4grid4step17h0123456789abcdefE.llvm.77") == "grid::step");
  CHECK(rust_name("_ZN1a28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE") == "a::{{closure}}");
  CHECK(rust_name("_ZN1a13gr$uf6$$udf$e17h0123456789abcdefE") == "a::größe");
  // The "..part" in it is not the suffix of a compiler's copy.
  CHECK(native::readable_name("_ZN32_$LT$a..part$u20$as$u20$b..T$GT$1f17h0123456789abcdefE", "") ==
        "<a::part as b::T>::f");
}

TEST_CASE("Symbols of other languages are not taken for Rust's") {
  for (const char* symbol : {"_ZN2ns4stepEid", "_ZN2ns5countE", "_ZN2ns17h0123456789abcdefEv",
                             "_ZN17h0123456789abcdefE", "_Run", "_R", ""}) {
    CHECK(rust_name(symbol) == "refused");
  }
}

TEST_CASE("Rust's v0 paths read as in the source") {
  CHECK(rust_name("_RNvCscacWxBxq5j9_4grid4step.llvm.77") == "grid::step");
  CHECK(rust_name("_RNvMNtC1a1mNtB2_4Grid3newC5other") == "<a::m::Grid>::new");
  CHECK(rust_name("_RNvXs_C1aINtB4_4GridyENtB4_5Relax5relax") ==
        "<a::Grid<u64> as a::Relax>::relax");
  CHECK(rust_name("_RNCNCNvC1a1f0s_0") == "a::f::{closure#0}::{closure#1}");
  CHECK(rust_name("_RNSNvYhNtC1a1T1f6vtable") == "<u8 as a::T>::f::{shim:vtable#0}");
  CHECK(rust_name("_RNvNtC1au9gre_6ka8iu7_8prq07j") == "a::größe::合計");
  CHECK(rust_name("_RNvC1au9x_y_bu14b") == "a::𠀀x_y");
}

TEST_CASE("Rust's v0 types and constants read as in the source") {
  CHECK(rust_instance("TEThEThdEOSzL_") == "a::f::<(), (u8,), (u8, f64), *mut [!], '_>");
  CHECK(
      rust_instance("FG0_UK8C_unwindRL1_hQL0_Atj8_EPe") ==
      "a::f::<for<'a, 'b> unsafe extern \"C-unwind\" fn(&'a u8, &'b mut [u16; 8]) -> *const str>");
  CHECK(rust_instance("DG_INtC1a2FnTRL0_hEEp6OutputuNtC1a4SendEL_") ==
        "a::f::<dyn for<'a> a::Fn<(&'a u8,), Output = ()> + a::Send>");
  CHECK(rust_instance("DNtC1a4Iterp4ItemhEL_") == "a::f::<dyn a::Iter<Item = u8>>");
  CHECK(rust_instance("Kc78_Kb1_Kln5_KpKo10000000000000000_") ==
        "a::f::<'x', true, -5, _, 0x10000000000000000>");
}

TEST_CASE("Damaged Rust symbols are refused") {
  const std::string whole = "_RINvXs_C1aRShNtB5_1Tu9gre_6ka8iKj8_FG_RL0_eEuE";
  REQUIRE(rust_name(whole) != "refused");
  for (std::size_t size = 0; size < whole.size(); ++size)
    CHECK(rust_name(whole.substr(0, size)) == "refused");
  CHECK(rust_name("_RNvC1a99999999999999999999999f") == "refused");
  CHECK(rust_name("_RNvC1au20_99999999999999999999") == "refused");
  CHECK(rust_name("_ZN5$u1b$17h0123456789abcdefE") == "refused");
  CHECK(rust_instance("RL0_h") == "refused");
}

TEST_CASE("A Rust symbol cannot take unbounded time, memory or stack") {
  CHECK(rust_name("_RNvB_1f") == "refused");
  CHECK(rust_instance(std::string(100'000, 'R') + "h") == "refused");
  CHECK(rust_instance("FGzzzzzzzzzz_Eu") == "refused");

  // Each tuple holds the one within it twice, the second time by a back-reference.
  const auto doubled = [](std::size_t times) {
    constexpr std::string_view kDigits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN";
    const std::size_t first = std::string_view("INvC1a1f").size();
    std::string type = std::string(times, 'T') + 'h';
    for (std::size_t level = times; level > 0; --level)
      type += fmt::format("B{}_E", kDigits.at(first + level - 1));
    return rust_instance(type);
  };
  CHECK(doubled(2) == "a::f::<((u8, u8), (u8, u8))>");
  CHECK(doubled(40) == "refused");
}
