pysample_part(cpython
  SOURCES code_cache.cpp layout.cpp line_table.cpp locals.cpp method_names.cpp objects.cpp
          runtime.cpp stack_reader.cpp task_reader.cpp thread_states.cpp
  USES pysample_os pysample_native)
