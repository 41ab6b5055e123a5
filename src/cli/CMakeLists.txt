pysample_part(cli
  USES pysample_os pysample_profile pysample_job pysample_analysis pysample_import
       pysample_export pysample_report Boost::program_options PkgConfig::NCURSES
       nlohmann_json::nlohmann_json)
target_compile_definitions(pysample_cli PRIVATE PYSAMPLE_COLLECTOR_FOLDER="${PYSAMPLE_COLLECTOR_FOLDER}"
                                                PYSAMPLE_VERSION="${PROJECT_VERSION}")

add_executable(pysample main.cpp)
target_compile_definitions(pysample PRIVATE PYSAMPLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(pysample PRIVATE pysample_cli fmt::fmt Boost::program_options)
set_target_properties(pysample PROPERTIES UNITY_BUILD OFF)
add_dependencies(pysample pysample_tasks pysample_mpi pysample_memory)
