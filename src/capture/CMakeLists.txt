pysample_part(capture
  USES pysample_profile pysample_os pysample_native pysample_cpython
       pysample_resources Threads::Threads)
