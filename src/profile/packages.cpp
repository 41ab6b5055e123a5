#include "pysample/profile/packages.hpp"

#include <algorithm>
#include <cctype>
#include <string>

namespace pysample::profile {
namespace {

// Libraries name the modules that they generate by a hash with at least this many characters.
constexpr std::size_t kShortestHash = 32;

constexpr std::string_view kCommonLibraries =
    " numpy scipy pandas polars pyarrow xarray dask distributed "
    "sklearn skimage joblib numba sympy matplotlib torch lightning "
    "pytorch_lightning transformers tensorflow keras jax cupy xgboost lightgbm "
    "onnxruntime statsmodels h5py netCDF4 zarr astropy petsc4py dolfinx "
    "firedrake ray tqdm IPython ipykernel _pytest pytest ";

// As `rfind`, which is far slower at finding that the part is missing.
std::size_t find_last(std::string_view text, std::string_view part) {
  std::size_t last = std::string_view::npos;
  for (auto at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    last = at;
  return last;
}

bool is_named_by_hash(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find('.'));
  const std::string_view end = stem.substr(stem.rfind('_') + 1);
  return end.size() >= kShortestHash &&
         end.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string_view::npos &&
         end.find_first_of("0123456789") != std::string_view::npos;
}

}  // namespace

std::string_view path_in_site_packages(std::string_view file) {
  for (const std::string_view folder : {"/site-packages/", "/dist-packages/"}) {
    if (const auto at = find_last(file, folder); at != std::string_view::npos)
      return file.substr(at + folder.size());
  }
  return {};
}

std::string_view installed_path(std::string_view file) {
  if (const auto path = path_in_site_packages(file); !path.empty()) return path;
  for (const std::string_view folder : {"/lib/python3", "/lib64/python3"}) {
    if (const auto at = find_last(file, folder); at != std::string_view::npos)
      return file.substr(file.find('/', at + folder.size()) + 1);
  }
  return {};
}

std::string_view package_of(std::string_view file) {
  const std::string_view path = installed_path(file);
  return path.substr(0, path.find_first_of("/."));
}

bool is_common_library(std::string_view package) {
  return kCommonLibraries.find(' ' + std::string(package) + ' ') != std::string_view::npos;
}

bool is_generated_method(std::string_view function, std::string_view file) {
  return (file == "<string>" || file.starts_with("<attrs generated")) &&
         function.substr(function.rfind('.') + 1).starts_with("__");
}

bool is_made_by_library(std::string_view function, std::string_view file) {
  if (!file.starts_with('<')) {
    const std::string_view name = file.substr(file.rfind('/') + 1);
    return is_named_by_hash(name) || name.starts_with("__autograph_generated");
  }
  // A named tuple's __new__ is a lambda.
  if (file == "<string>") return is_generated_method(function, file) || function == "<lambda>";
  // Python and its shells write a name such as <stdin> with nothing after it.
  return !file.ends_with('>') ||
         std::ranges::any_of(
             std::initializer_list<std::string_view>{"<frozen ", "<__array_function__", "generated",
                                                     "-gen-"},
             [&](std::string_view sign) { return file.find(sign) != std::string_view::npos; });
}

Origin origin_of(std::string_view function, std::string_view file) {
  if (is_made_by_library(function, file)) return Origin::Python;
  if (installed_path(file).empty()) return Origin::User;
  if (path_in_site_packages(file).empty()) return Origin::Python;
  return is_common_library(package_of(file)) ? Origin::CommonLibrary : Origin::OtherPackage;
}

}  // namespace pysample::profile
