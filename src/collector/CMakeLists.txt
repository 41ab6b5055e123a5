# These are loaded into the profiled program, so they are C and need nothing but the C library.
function(pysample_collector name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
  add_library(${name} MODULE ${sources})
  pysample_allow_unity(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES
    C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${PYSAMPLE_COLLECTOR_FOLDER})
endfunction()

pysample_collector(pysample_tasks .)
set_target_properties(pysample_tasks PROPERTIES UNITY_BUILD OFF)

# As one file, the layer's small functions are inlined into each other. It is preloaded, so its
# thread variables can use the quick model, and no sanitizer's runtime can be loaded before it.
pysample_collector(pysample_mpi mpi)
set_target_properties(pysample_mpi PROPERTIES UNITY_BUILD ON)
target_compile_options(pysample_mpi PRIVATE -ftls-model=initial-exec -fno-sanitize=all)
target_link_options(pysample_mpi PRIVATE LINKER:-z,now -fno-sanitize=all)
