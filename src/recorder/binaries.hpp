#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "pysample/capture/target.hpp"
#include "pysample/cpython/method_names.hpp"
#include "pysample/native/symbols.hpp"

namespace pysample::recorder {

using capture::Target;

// Names by address in one binary.
struct Binary {
  // Null for a binary that holds only the interpreter, whose frames are hidden.
  std::unique_ptr<native::Symbols> symbols;
  std::optional<std::unordered_map<os::Address, cpython::MethodName>> methods;
};

// Each binary is read once, however many processes load it.
class Binaries {
 public:
  std::shared_ptr<Binary> of(const Target& target, const native::Module& module);
  // Once there are many binaries, frees those that nobody else holds.
  void drop_unused();

 private:
  // The path, the inode, the fingerprint, and whether it is the interpreter of the process.
  using Key = std::tuple<std::string, std::uint64_t, std::string, bool>;

  std::map<Key, std::shared_ptr<Binary>> binaries_;
  std::size_t count_after_drop_ = 0;
};

}  // namespace pysample::recorder
