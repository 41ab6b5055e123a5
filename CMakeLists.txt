cmake_minimum_required(VERSION 3.20)
project(pysample VERSION 0.1.0 LANGUAGES C CXX)

option(PYSAMPLE_TESTS "Build the unit tests (needs Catch2)" OFF)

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
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Libraries from a conda environment must still be found after installing.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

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

include(src/dependencies.cmake)

# One library per part, so that a dependency against the design fails to link.
function(pysample_part name)
  cmake_parse_arguments(PART "" "" "SOURCES;USES" ${ARGN})
  add_library(pysample_${name} STATIC ${PART_SOURCES})
  target_include_directories(pysample_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(pysample_${name} PUBLIC fmt::fmt ${PART_USES})
endfunction()

foreach(part profile os native cpython resources capture recorder job analysis formats cli collector)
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
