pysample_part(resources USES pysample_os pysample_profile ${CMAKE_DL_LIBS})
