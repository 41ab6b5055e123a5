#include <sstream>

#include "fuzz.hpp"

void fuzz(std::string_view bytes) {
  std::istringstream input{std::string(bytes)};
  pysample::importing::looks_collapsed(input);
  write_every_format(pysample::importing::read_collapsed(input.seekg(0)).tree);
}
