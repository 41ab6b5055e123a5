#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pysample::cpython {

// Enough bytes for the largest scalar, which is a complex number of two long doubles.
inline constexpr std::size_t kMaxScalarBytes = 2 * sizeof(long double);

// The text of a float, a complex or a NumPy scalar. `bytes` are those after the object's header.
// Empty for any other type, and if there are too few bytes.
std::optional<std::string> describe_scalar(std::string_view type, std::string_view bytes);

}  // namespace pysample::cpython
