pysample_part(job
  USES pysample_os pysample_profile pysample_capture pysample_meters pysample_recorder
       pysample_resources       Threads::Threads)
