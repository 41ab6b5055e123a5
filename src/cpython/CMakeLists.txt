pysample_part(cpython
  SOURCES call_sites.cpp callable_cache.cpp code_cache.cpp function_set.cpp layout.cpp
          line_table.cpp locals.cpp method_names.cpp objects.cpp opcode_tables.cpp
          runtime.cpp stack_reader.cpp task_reader.cpp thread_states.cpp
  USES pysample_os pysample_native)
