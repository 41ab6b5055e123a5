#include "fuzz.hpp"

void fuzz(std::string_view bytes) {
  write_every_format(pysample::analysis::estimate_tree(pysample::importing::decode_pstats(bytes)));
}
