pysample_part(os SOURCES procfs.cpp)
