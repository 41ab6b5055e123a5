file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
pysample_part(cli SOURCES ${sources} USES pysample_job pysample_formats Boost::program_options PkgConfig::NCURSES)
target_compile_definitions(pysample_cli PUBLIC PYSAMPLE_VERSION="${PROJECT_VERSION}")

add_executable(pysample main.cpp)
target_link_libraries(pysample PRIVATE pysample_cli)
add_dependencies(pysample pysample_tasks)
