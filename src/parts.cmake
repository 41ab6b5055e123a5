if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "pysample runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

# A unity build includes source files, which clang-tidy would take for a mistake.
function(pysample_allow_unity target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTBEGIN(bugprone-suspicious-include)"
    UNITY_BUILD_CODE_AFTER_INCLUDE "// NOLINTEND(bugprone-suspicious-include)")
endfunction()

# Makes a library of all .cpp files in the current folder, but for main.cpp and those of the other
# architecture. Each part is a library, so that a dependency against the design fails to link.
# USES are the libraries that it needs. They are private, so its users do not get their headers.
function(pysample_part name)
  cmake_parse_arguments(PART "" "" "USES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  set(other_architecture x86_64 aarch64)
  list(REMOVE_ITEM other_architecture ${CMAKE_SYSTEM_PROCESSOR})
  list(FILTER sources EXCLUDE REGEX "(^main|_${other_architecture})\\.cpp$")
  add_library(pysample_${name} STATIC ${sources})
  pysample_allow_unity(pysample_${name})
  target_include_directories(pysample_${name} PUBLIC ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(pysample_${name} PRIVATE fmt::fmt ${PART_USES})
  target_compile_definitions(pysample_${name} PRIVATE PYSAMPLE_VERSION="${PROJECT_VERSION}")
endfunction()

include(${PROJECT_SOURCE_DIR}/src/link_script.cmake)

# Makes each file in the current folder's assets/ a string for the part: flame_graph.js becomes
# `assets::kFlameGraphJs` in the header flame_graph_js.hpp.
function(pysample_embed_assets part namespace)
  foreach(file IN LISTS ARGN)
    if(file MATCHES "[.]js$")
      pysample_link_script(${CMAKE_CURRENT_SOURCE_DIR}/assets/${file} content)
    else()
      set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/${file})
      file(READ assets/${file} content)
    endif()
    string(MAKE_C_IDENTIFIER ${file} header)
    string(REPLACE "_" ";" words ${header})
    set(constant k)
    foreach(word IN LISTS words)
      string(SUBSTRING ${word} 0 1 initial)
      string(SUBSTRING ${word} 1 -1 rest)
      string(TOUPPER ${initial} initial)
      string(APPEND constant ${initial}${rest})
    endforeach()
    configure_file(${PROJECT_SOURCE_DIR}/src/asset.hpp.in assets/${header}.hpp @ONLY)
  endforeach()
  target_include_directories(pysample_${part} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets)
endfunction()
