pysample_part(job
  SOURCES child.cpp crash_guard.cpp follower.cpp output_files.cpp placement.cpp record.cpp recordings.cpp
          sampling_thread.cpp signal_relay.cpp signals.cpp speaker.cpp witness.cpp
  USES pysample_os pysample_profile pysample_sampler Threads::Threads)
