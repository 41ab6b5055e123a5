pysample_part(capture
  SOURCES gpu_watch.cpp live_thread.cpp process_sampler.cpp running_code.cpp sampler.cpp
          snapshot_check.cpp stack_copier.cpp stop_safety.cpp target.cpp task_threads.cpp
          thread_policy.cpp thread_sampler.cpp tick_clock.cpp tick_loop.cpp usage_watch.cpp
  USES pysample_profile pysample_os pysample_native pysample_cpython pysample_resources
       Threads::Threads)
