if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/registers_${CMAKE_SYSTEM_PROCESSOR}.cpp)
  message(FATAL_ERROR "pysample runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

pysample_part(os
  SOURCES address_space.cpp background_worker.cpp
          claim.cpp memory.cpp memory_copy.cpp memory_map.cpp process_files.cpp procfs.cpp
          registers_${CMAKE_SYSTEM_PROCESSOR}.cpp system_calls.cpp thread_probe.cpp tracer.cpp
  USES rt Threads::Threads)
