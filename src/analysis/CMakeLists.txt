file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
pysample_part(analysis SOURCES ${sources} USES pysample_profile)
