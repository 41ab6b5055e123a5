pysample_part(report
  USES pysample_profile pysample_analysis pysample_export Boost::headers
       nlohmann_json::nlohmann_json)
pysample_embed_assets(report reporting style.css report.js diff.js)
