file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
pysample_part(cli SOURCES ${sources} USES pysample_formats Boost::program_options)
target_compile_definitions(pysample_cli PUBLIC PYSAMPLE_VERSION="${PROJECT_VERSION}")

add_executable(pysample main.cpp)
target_link_libraries(pysample PRIVATE pysample_cli)
install(TARGETS pysample)

if(TARGET pysample_job AND EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/record.cpp)
  target_link_libraries(pysample_cli PUBLIC pysample_job)
  target_compile_definitions(pysample PRIVATE PYSAMPLE_HAS_RECORD)
endif()
