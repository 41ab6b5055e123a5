pysample_part(analysis SOURCES view.cpp USES pysample_profile)
