pysample_part(os USES rt PkgConfig::ELFUTILS Threads::Threads)
