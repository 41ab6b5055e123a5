# These are loaded into the profiled program, so they need nothing but the C library.
function(pysample_collector name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.cpp)
  add_library(${name} MODULE ${sources})
  pysample_allow_unity(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${name} PRIVATE _GNU_SOURCE)
  target_link_libraries(${name} PRIVATE Threads::Threads)
  target_link_options(${name} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${name} PROPERTIES
    C_VISIBILITY_PRESET hidden
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${PYSAMPLE_COLLECTOR_FOLDER})
endfunction()

pysample_collector(pysample_tasks .)
set_target_properties(pysample_tasks PROPERTIES UNITY_BUILD OFF)

# As one file, a layer's small functions are inlined into each other. It is preloaded, so its
# thread variables can use the quick model, and no sanitizer's runtime can be loaded before it. It must
# also load under musl, which lacks the fortified functions.
foreach(layer mpi memory)
  pysample_collector(pysample_${layer} ${layer})
  set_target_properties(pysample_${layer} PROPERTIES UNITY_BUILD ON)
  target_compile_options(pysample_${layer} PRIVATE -ftls-model=initial-exec -fno-sanitize=all
    -U_FORTIFY_SOURCE)
  target_link_options(pysample_${layer} PRIVATE LINKER:-z,now -fno-sanitize=all)
endforeach()

# The memory layer is C++, so that it can share CPython's layouts with the sampler. A preloaded C++
# library would replace the one that the program's packages need, so the link fails if it needs one.
target_sources(pysample_memory PRIVATE ../cpython/layout.cpp)
target_compile_options(pysample_memory PRIVATE
  -fno-exceptions -fno-rtti -U_GLIBCXX_ASSERTIONS)
target_link_libraries(pysample_memory PRIVATE ${CMAKE_DL_LIBS})
target_link_options(pysample_memory PRIVATE LINKER:-z,defs LINKER:--as-needed)
set_target_properties(pysample_memory PROPERTIES LINKER_LANGUAGE C VISIBILITY_INLINES_HIDDEN ON)

# c_allocator.cpp exports some functions under the version that they have in the C library.
set(first_glibc GLIBC_2.2.5)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(first_glibc GLIBC_2.17)
endif()
file(GENERATE OUTPUT memory.map
  CONTENT "${first_glibc} { global: mmap; mmap64; munmap; mremap; local: layer_*; };")
target_compile_definitions(pysample_memory PRIVATE PYSAMPLE_FIRST_GLIBC="${first_glibc}")
target_link_options(pysample_memory PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_BINARY_DIR}/memory.map)
set(CMAKE_CXX_IMPLICIT_LINK_LIBRARIES "")
