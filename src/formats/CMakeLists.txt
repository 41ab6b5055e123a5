# Makes assets/NAME.EXT the string `constant` in the header NAME_EXT.hpp.
function(pysample_embed file constant)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS assets/${file})
  file(READ assets/${file} content)
  string(MAKE_C_IDENTIFIER ${file} header)
  configure_file(asset.hpp.in assets/${header}.hpp @ONLY)
endfunction()

pysample_embed(flame_graph.css kFlameGraphCss)
pysample_embed(flame_graph.js kFlameGraphJs)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
pysample_part(formats SOURCES ${sources} USES pysample_analysis Threads::Threads)
target_link_libraries(pysample_formats PRIVATE nlohmann_json::nlohmann_json)
target_include_directories(pysample_formats PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/assets)
target_compile_definitions(pysample_formats PRIVATE PYSAMPLE_VERSION="${PROJECT_VERSION}")
