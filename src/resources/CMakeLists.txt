pysample_part(resources
  SOURCES dcgm.cpp drm_gpus.cpp limits.cpp nvidia_gpus.cpp process_meter.cpp
  USES pysample_os pysample_profile ${CMAKE_DL_LIBS})
