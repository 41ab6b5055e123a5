pysample_part(analysis USES pysample_profile Boost::headers Threads::Threads)
target_include_directories(pysample_analysis PRIVATE .)
