cmake_minimum_required(VERSION 3.20)
project(pysample VERSION 0.1.0 LANGUAGES C CXX)

option(PYSAMPLE_TESTS "Build the unit tests (needs Catch2)" OFF)
# Most of a file's time goes into the headers of the standard library, which a part then reads once.
option(CMAKE_UNITY_BUILD "Compile each part as one file: quicker from scratch, slower after an edit" ON)
option(PYSAMPLE_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(PYSAMPLE_SANITIZE_THREADS "Build with the thread sanitizer" OFF)
option(PYSAMPLE_FUZZ "Build the fuzzers, with the sanitizers (needs Clang)" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Libraries from a conda environment must still be found after installing.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
# GCC takes the files of a unity build for headers, in which an unnamed namespace would be a mistake.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

if(PYSAMPLE_SANITIZE OR PYSAMPLE_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PYSAMPLE_SANITIZE_THREADS)
  add_compile_options(-fsanitize=thread -g1)
  add_link_options(-fsanitize=thread)
endif()
if(PYSAMPLE_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# A wheel has the same layout on every distribution.
if(SKBUILD)
  set(CMAKE_INSTALL_LIBDIR lib)
endif()
include(GNUInstallDirs)
# The binary looks for its collector relative to itself, so that both can be moved together.
file(RELATIVE_PATH PYSAMPLE_COLLECTOR_FOLDER ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/pysample)

include(src/dependencies.cmake)
include(src/parts.cmake)

foreach(part profile os native cpython resources capture meters recorder job analysis import export
        report cli collector)
  add_subdirectory(src/${part})
endforeach()

include(src/install.cmake)

if(PYSAMPLE_TESTS)
  enable_testing()
  add_subdirectory(tests/unit)
endif()
if(PYSAMPLE_FUZZ)
  add_subdirectory(tests/fuzz)
endif()
