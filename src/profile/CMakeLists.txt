pysample_part(profile USES ZLIB::ZLIB nlohmann_json::nlohmann_json)
