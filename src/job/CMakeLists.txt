pysample_part(job
  SOURCES child.cpp crash_guard.cpp follower.cpp output_files.cpp placement.cpp record.cpp recordings.cpp
          job_thread.cpp signal_relay.cpp signals.cpp speaker.cpp stall_guard.cpp witness.cpp
  USES pysample_os pysample_profile pysample_capture pysample_recorder Threads::Threads)
