if(NOT EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/registers_${CMAKE_SYSTEM_PROCESSOR}.cpp)
  message(FATAL_ERROR "pysample runs on x86_64 and aarch64, not on ${CMAKE_SYSTEM_PROCESSOR}.")
endif()

pysample_part(os
  SOURCES address_space.cpp background_worker.cpp claim.cpp core_holder.cpp descriptor_budget.cpp
          kernel_file.cpp memory.cpp memory_copy.cpp memory_map.cpp process_files.cpp procfs.cpp
          registers_${CMAKE_SYSTEM_PROCESSOR}.cpp
          snapshot_event.cpp stall_watch.cpp system_calls.cpp thread_probe.cpp tracer.cpp wakeups.cpp
  USES rt Threads::Threads)
