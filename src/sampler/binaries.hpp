#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "pysample/cpython/method_names.hpp"
#include "pysample/native/symbols.hpp"
#include "target.hpp"

namespace pysample::sampler {

// Names by address in one binary.
struct Binary {
  // Null for a binary that holds only the interpreter, whose frames are hidden.
  std::unique_ptr<native::Symbols> symbols;
  std::optional<std::unordered_map<os::Address, cpython::MethodName>> methods;
};

// Each binary is read once, however many processes load it.
class Binaries {
 public:
  const Binary& of(const Target& target, const native::Module& module);

 private:
  std::map<std::tuple<std::string, std::uint64_t, std::string>, Binary> binaries_;
};

}  // namespace pysample::sampler
