#include "pysample/import/speedscope.hpp"
#include "fuzz.hpp"

void fuzz(std::string_view bytes) {
  write_every_format(pysample::importing::decode_speedscope(bytes).tree);
}
