# Makes assets/NAME.EXT the string `constant` in the header NAME_EXT.hpp.
function(pysample_embed file constant)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/${file})
  file(READ assets/${file} content)
  string(MAKE_C_IDENTIFIER ${file} header)
  configure_file(asset.hpp.in assets/${header}.hpp @ONLY)
endfunction()

pysample_embed(flame_graph.css kFlameGraphCss)
pysample_embed(flame_graph.js kFlameGraphJs)

pysample_part(formats
  SOURCES collapsed.cpp collapsed_reader.cpp
          flame_graph.cpp inputs.cpp labels.cpp marshal_reader.cpp output_file.cpp
          prof_file.cpp profile_file.cpp pstats_reader.cpp pstats_writer.cpp speedscope.cpp text.cpp
  USES pysample_analysis)
target_link_libraries(pysample_formats PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(pysample_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets)
target_compile_definitions(pysample_formats PRIVATE PYSAMPLE_VERSION="${PROJECT_VERSION}")
