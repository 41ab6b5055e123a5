pysample_part(capture
  USES pysample_profile pysample_os pysample_native pysample_cpython Threads::Threads)
