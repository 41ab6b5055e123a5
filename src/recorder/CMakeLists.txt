pysample_part(recorder
  SOURCES binaries.cpp merge.cpp recorder.cpp sample_writer.cpp symbolizer.cpp
  USES pysample_capture Threads::Threads)
