// Rust's two manglings. No library for them is packaged by both Debian and conda-forge.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pysample::native::rust {

// The function's path, without hashes and the compiler's suffixes. There is none if the symbol is
// not Rust's, is damaged, or stands for a name far longer or deeper than real ones.
std::optional<std::string> demangle(std::string_view symbol);

}  // namespace pysample::native::rust
