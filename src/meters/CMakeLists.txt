pysample_part(meters
  USES pysample_profile pysample_os pysample_resources pysample_capture Threads::Threads)
