# Finds the system libraries, and names the package to install for each one that is missing.

macro(pysample_require found what debian conda)
  if(NOT ${found})
    message(FATAL_ERROR "pysample needs ${what}. Install ${debian} (Debian, Ubuntu) or ${conda} "
                        "(conda-forge), or run scripts/install-packages.")
  endif()
endmacro()

# A conda compiler brings its own C library, which the headers in /usr/include do not match.
cmake_path(SET compiler_prefix NORMALIZE "${CMAKE_CXX_COMPILER}/../..")
if(EXISTS "${compiler_prefix}/conda-meta")
  list(APPEND CMAKE_PREFIX_PATH "${compiler_prefix}")
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig)
pysample_require(PKG_CONFIG_FOUND pkg-config pkg-config pkg-config)
find_package(fmt QUIET)
pysample_require(fmt_FOUND fmt libfmt-dev fmt)
find_package(nlohmann_json QUIET)
pysample_require(nlohmann_json_FOUND nlohmann_json nlohmann-json3-dev nlohmann_json)
find_package(ZLIB QUIET)
pysample_require(ZLIB_FOUND zlib zlib1g-dev zlib)
find_package(Boost CONFIG QUIET COMPONENTS program_options)
pysample_require(Boost_FOUND Boost.Program_options libboost-program-options-dev libboost-devel)
pkg_check_modules(UNWIND QUIET IMPORTED_TARGET libunwind-generic)
pysample_require(UNWIND_FOUND libunwind libunwind-dev libunwind)
pkg_check_modules(LZMA QUIET IMPORTED_TARGET liblzma)
pysample_require(LZMA_FOUND liblzma liblzma-dev liblzma-devel)
pkg_check_modules(ELFUTILS QUIET IMPORTED_TARGET libdw libelf)
pysample_require(ELFUTILS_FOUND elfutils libdw-dev elfutils)

pkg_check_modules(NCURSES QUIET IMPORTED_TARGET ncursesw)
pysample_require(NCURSES_FOUND ncurses libncurses-dev ncurses)

if(PYSAMPLE_TESTS)
  find_package(Catch2 QUIET)
  pysample_require(Catch2_FOUND Catch2 catch2 catch2)
endif()
