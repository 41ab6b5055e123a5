# Debian 12 ships Catch2 2, newer systems Catch2 3; catch.hpp here picks the header.
if(Catch2_VERSION VERSION_LESS 3)
  add_library(test_main STATIC main.cpp)
  target_link_libraries(test_main PUBLIC Catch2::Catch2)
else()
  add_library(test_main INTERFACE)
  target_link_libraries(test_main INTERFACE Catch2::Catch2WithMain)
endif()

add_custom_target(unit_tests)

# Each folder tests the part of the same name.
foreach(part profile os native cpython resources capture recorder job analysis formats cli)
  file(GLOB sources CONFIGURE_DEPENDS ${part}/*.cpp)
  if(sources)
    add_executable(test_${part} ${sources})
    target_include_directories(test_${part} PRIVATE .)
    target_compile_definitions(test_${part} PRIVATE TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
    target_link_libraries(test_${part} PRIVATE pysample_${part} test_main)
    add_test(NAME ${part} COMMAND test_${part})
    add_dependencies(unit_tests test_${part})
  endif()
endforeach()

target_sources(test_capture PRIVATE cpython/fake_python.cpp)
target_include_directories(test_capture PRIVATE ${PROJECT_SOURCE_DIR}/src/capture)

# Used by the end-to-end tests.
foreach(tool print_call_sites print_callees print_layout_checks)
  add_executable(${tool} ../tools/${tool}.cpp)
  target_link_libraries(${tool} PRIVATE pysample_cpython)
endforeach()

# Used by bench/scale.py.
add_executable(scale_recordings ${PROJECT_SOURCE_DIR}/bench/scale_recordings.cpp)
target_link_libraries(scale_recordings PRIVATE pysample_formats)
