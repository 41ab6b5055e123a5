#pragma once

#include <map>
#include <span>
#include <unordered_map>

#include "pysample/capture/stop_safety.hpp"
#include "pysample/capture/target.hpp"
#include "pysample/cpython/callee.hpp"

namespace pysample::capture {

// What a thread is doing, as far as its Python stack tells.
struct RunningCode {
  Code code = Code::Foreign;
  bool has_callee = false;   // Whether its innermost frame is known to be calling compiled code.
  os::Address function = 0;  // The C function that it calls, if that is known.
};

// Tells whose code the threads of one process are in, and remembers what samples have shown of it.
class CodeClassifier {
 public:
  explicit CodeClassifier(Target& target) : target_(target) {}

  RunningCode classify(const cpython::PythonStack& stack, const cpython::Callee& callee);
  // Whether the innermost call out of the interpreter goes to a numerical library.
  bool is_numerical(std::span<const native::NativeFrame> frames);

  // The history of the innermost instruction. `stack` must have frames.
  [[nodiscard]] CodeHistory history(const cpython::PythonStack& stack) const;
  void set_history(const cpython::PythonStack& stack, const CodeHistory& history);

  // Call this when functions or modules are retired, since the caches point at them.
  void forget_all();

 private:
  enum class Owner : std::uint8_t { Python, Mpi, Numerical, Other };

  Owner owner_of(const native::Module* module);

  Target& target_;
  std::unordered_map<const native::Module*, Owner> owners_;
  std::map<std::pair<const cpython::PythonFunction*, std::int64_t>, CodeHistory> histories_;
};

}  // namespace pysample::capture
