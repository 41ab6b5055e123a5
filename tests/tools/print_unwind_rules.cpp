// usage: print_unwind_rules LIBRARY
// Loads the library and reads addresses in it, in hexadecimal. Prints a line for each: the rules
// for the caller's stack pointer and return address, such as "r31+32 [r31+8]", or "missing" or
// "outermost".
#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <iostream>

#include "pysample/native/process_code.hpp"

namespace {

using namespace pysample::native;

std::string text_of(const Recipe& recipe) {
  const std::string sum = fmt::format("r{}{:+}", recipe.base, recipe.offset);
  return std::string(recipe.loads, '[') + sum + std::string(recipe.loads, ']');
}

std::string text_of(const UnwindPoint* point) {
  if (point == nullptr || point->rule.kind == UnwindRule::Kind::Missing) return "missing";
  if (point->rule.kind == UnwindRule::Kind::Outermost) return "outermost";
  return text_of(point->rule.sp) + ' ' + text_of(point->rule.pc);
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  void* library = argc == 2 ? ::dlopen(argv[1], RTLD_LAZY) : nullptr;
  link_map* map = nullptr;
  if (library == nullptr || ::dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) return 2;
  pysample::os::LiveAddressSpace space(::getpid());
  ModuleMap modules(space);
  modules.refresh();
  ProcessCode code(modules);
  for (Address address = 0; std::cin >> std::hex >> address;) {
    code.begin_stack();
    std::cout << text_of(code.executing(map->l_addr + address)) << '\n';
  }
}
