pysample_part(resources
  SOURCES limits.cpp process_meter.cpp
  USES pysample_os pysample_profile)
