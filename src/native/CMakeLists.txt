pysample_part(native USES pysample_os PkgConfig::UNWIND PkgConfig::ELFUTILS PkgConfig::LZMA
                          ZLIB::ZLIB)
