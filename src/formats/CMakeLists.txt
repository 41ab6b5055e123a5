pysample_part(formats SOURCES output_file.cpp text.cpp USES pysample_analysis)
