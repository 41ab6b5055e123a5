pysample_part(export USES pysample_profile pysample_analysis pysample_import ZLIB::ZLIB)
pysample_embed_assets(export exporting flame_graph.css flame_svg.css flame_svg.js)
