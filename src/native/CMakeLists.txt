pysample_part(native
  SOURCES call_frame_info.cpp elf_file.cpp exports.cpp file_search.cpp
          instructions_${CMAKE_SYSTEM_PROCESSOR}.cpp jit_registry.cpp line_table.cpp module.cpp
          module_map.cpp names.cpp perf_map.cpp process_code.cpp process_unwinder.cpp symbols.cpp
          unwinder.cpp
  USES pysample_os PkgConfig::UNWIND PkgConfig::ELFUTILS ZLIB::ZLIB)
