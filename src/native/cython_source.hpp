#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "pysample/native/symbols.hpp"

namespace pysample::native {

// A C file that Cython has generated. Cython puts a comment such as /* "solver.pyx":12 before the
// code for each line of its source, and this class holds where those comments are.
class CythonSource {
 public:
  explicit CythonSource(std::string_view text);

  // The file is spelt as in the comment. Empty for Cython's own supporting code.
  [[nodiscard]] SourceLine source_of(std::uint32_t c_line) const;
  // Whether the function begins at that line. If not, the file is not the one that was compiled.
  [[nodiscard]] bool defines(std::string_view function, std::uint32_t c_line) const;

 private:
  struct Mark {
    std::uint32_t file = 0;  // An index into `files_`.
    std::uint32_t line = 0;  // 0 where supporting code begins.
  };
  Mark parse_mark(std::string_view text);

  std::vector<std::string> files_;
  std::map<std::uint32_t, Mark> marks_;               // By the C line from which each holds.
  std::map<std::uint32_t, std::string> definitions_;  // The first lines of the C functions.
};

// Finds the Cython source of the calls in one library.
class CythonLines {
 public:
  explicit CythonLines(std::string library_path) : library_path_(std::move(library_path)) {}

  // Turns a call's place in the generated C into its place in the source. Empty if it has none.
  SourceLine source_of(const DebugCall& call, const os::Files& files);

 private:
  struct Generated {
    std::string path;
    CythonSource source;
  };
  const Generated& generated(const DebugCall& call, const os::Files& files);
  const std::string& locate(const std::string& name, const std::string& folder,
                            const os::Files& files);

  std::string library_path_;
  std::map<std::string, Generated> generated_;  // By the name in the debug information.
  std::map<std::string, std::string> paths_;    // By the name in Cython's comments.
};

}  // namespace pysample::native
