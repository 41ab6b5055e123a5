pysample_part(analysis USES pysample_profile Threads::Threads)
