pysample_part(os USES rt Threads::Threads)
