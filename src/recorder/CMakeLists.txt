pysample_part(recorder
  USES pysample_profile pysample_os pysample_native pysample_cpython
       pysample_capture Threads::Threads)
