pysample_part(sampler
  SOURCES binaries.cpp capture.cpp gpu_watch.cpp
          merge.cpp process_sampler.cpp recording_thread.cpp sampler.cpp
          stack_namer.cpp target.cpp task_threads.cpp transcriber.cpp usage_watch.cpp
  USES pysample_profile pysample_os pysample_native pysample_cpython pysample_resources
       Threads::Threads)
