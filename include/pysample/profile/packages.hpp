// Whose code a file is, as far as its name tells.
#pragma once

#include <cstdint>
#include <string_view>

namespace pysample::profile {

// The file's path below site-packages, or empty.
std::string_view path_in_site_packages(std::string_view file);
// The same, or else its path below the standard library's folder.
std::string_view installed_path(std::string_view file);
// The installed package or standard module that a file belongs to. Empty for any other file.
std::string_view package_of(std::string_view file);

// Whether programs call the package, as opposed to a package that is itself the program.
bool is_common_library(std::string_view package);
// Whether the code is frozen into Python, or a library has generated it.
bool is_made_by_library(std::string_view function, std::string_view file);
// Whether a library has written this method for a class, as for a dataclass.
bool is_generated_method(std::string_view function, std::string_view file);

enum class Origin : std::uint8_t {
  User,
  OtherPackage,  // It may be the program, or something that a common library depends on.
  CommonLibrary,
  Python,  // The standard library, and generated code.
};
Origin origin_of(std::string_view function, std::string_view file);

}  // namespace pysample::profile
