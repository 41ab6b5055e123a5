pysample_part(analysis USES pysample_profile Threads::Threads)
target_include_directories(pysample_analysis PRIVATE .)
