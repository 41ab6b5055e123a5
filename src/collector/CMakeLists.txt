# It is loaded into the profiled program, so it is C and needs nothing but the C library.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(pysample_tasks MODULE ${sources})
target_include_directories(pysample_tasks PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(pysample_tasks PRIVATE _GNU_SOURCE)
target_link_libraries(pysample_tasks PRIVATE Threads::Threads)
target_link_options(pysample_tasks PRIVATE LINKER:-z,nodelete)
set_target_properties(pysample_tasks PROPERTIES
  C_VISIBILITY_PRESET hidden
  UNITY_BUILD OFF
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${PYSAMPLE_COLLECTOR_FOLDER})
