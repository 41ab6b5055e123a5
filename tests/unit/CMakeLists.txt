# Debian 12 ships Catch2 2, newer systems Catch2 3; catch.hpp here picks the header.
if(Catch2_VERSION VERSION_LESS 3)
  add_library(test_main STATIC main.cpp)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
  target_compile_options(test_main PRIVATE -O0)
  set_target_properties(test_main PROPERTIES UNITY_BUILD OFF)
else()
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
endif()

add_custom_target(unit_tests)

# A test may use any part, and the linker takes only those that it does.
add_library(all_parts INTERFACE)
target_link_libraries(all_parts INTERFACE
  pysample_capture pysample_meters pysample_recorder pysample_job pysample_report fmt::fmt)

# Each folder tests the part of the same name.
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(part IN LISTS entries)
  file(GLOB sources CONFIGURE_DEPENDS ${part}/*.cpp)
  if(sources)
    add_executable(test_${part} ${sources})
    pysample_allow_unity(test_${part})
    target_include_directories(test_${part} PRIVATE . ${PROJECT_SOURCE_DIR}/src/${part})
    target_compile_definitions(test_${part} PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
    target_link_libraries(test_${part} PRIVATE all_parts test_main)
    # Optimising a test takes far longer than running it.
    target_compile_options(test_${part} PRIVATE -O0)
    add_test(NAME ${part} COMMAND test_${part})
    add_dependencies(unit_tests test_${part})
  endif()
endforeach()

target_sources(test_capture PRIVATE cpython/fake_python.cpp)

# The end-to-end tests use these, and bench/scale.py uses the last one.
file(GLOB tools CONFIGURE_DEPENDS ../tools/*.cpp ${PROJECT_SOURCE_DIR}/bench/*.cpp)
foreach(source IN LISTS tools)
  cmake_path(GET source STEM tool)
  add_executable(${tool} ${source})
  set_target_properties(${tool} PROPERTIES UNITY_BUILD OFF)
  target_link_libraries(${tool} PRIVATE all_parts)
endforeach()
