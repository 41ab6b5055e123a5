pysample_part(profile
  SOURCES chunk.cpp recording_reader.cpp recording_writer.cpp stack_table.cpp
  USES ZLIB::ZLIB)
