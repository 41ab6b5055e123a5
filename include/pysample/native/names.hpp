// From the linker's spelling of a function to the one in its author's source.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace pysample::native {

// Demangles C++, Rust, Cython, mypyc and Fortran, without parameters and the compiler's suffixes.
// `library` is the binary's base name, which tells a Cython module's name from a class's.
std::string readable_name(std::string_view symbol, std::string_view library);

// The MPI standard's name, if the symbol is an entry point of an MPI call. For example,
// PMPI_Bcast_c gives MPI_Bcast.
std::optional<std::string> mpi_call_name(std::string_view symbol, std::string_view library);

// Part of the symbols of numba's parallel loops.
inline constexpr std::string_view kNumbaLoop = "__numba_parfor_gufunc_0x";
// `owner` is Module::loop_owner.
std::string numba_loop_name(std::string_view owner);

// `library` is a base name.
bool is_mpi_library(std::string_view library);

}  // namespace pysample::native
