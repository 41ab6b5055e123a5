pysample_part(cpython USES pysample_os pysample_native)
