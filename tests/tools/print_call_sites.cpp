// usage: print_call_sites MINOR
// Reads code objects of CPython 3.MINOR, one to a line: the stack size, then the bytecode and the
// exception table as Python's hex() after an "x". Prints a line for each, with a character for each
// two bytes of bytecode: "c" for a call, "." for anything else, and "?" where that is not known.
#include <iostream>
#include <string>

#include "pysample/cpython/call_sites.hpp"

namespace {

using namespace pysample::cpython;

std::string from_hex(const std::string& word) {
  std::string bytes;
  for (std::size_t at = 1; at < word.size(); at += 2) {
    bytes.push_back(static_cast<char>(std::stoi(word.substr(at, 2), nullptr, 16)));
  }
  return bytes;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  if (argc != 2) return 2;
  const OpcodeTable& table = opcodes_of(std::stoi(argv[1]));
  std::uint32_t stack_size = 0;
  for (std::string code, handlers; std::cin >> stack_size >> code >> handlers;) {
    const std::string instructions = from_hex(code);
    const CallSites sites(table, {instructions, from_hex(handlers), stack_size});
    std::string line;
    for (std::uint32_t offset = 0; offset < instructions.size(); offset += 2) {
      line += !sites.knows(offset) ? '?' : sites.call_at(offset) != nullptr ? 'c' : '.';
    }
    std::cout << line << '\n';
  }
}
