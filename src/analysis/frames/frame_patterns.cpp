#include "pysample/analysis/frame_patterns.hpp"

#include <stdexcept>

namespace pysample::analysis {

void FramePatterns::add(const std::string& expression) {
  auto regex = std::make_unique<regex_t>();
  if (const int error = ::regcomp(regex.get(), expression.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> reason{};
    ::regerror(error, regex.get(), reason.data(), reason.size());
    throw std::invalid_argument(reason.data());
  }
  compiled_.emplace_back(regex.release(), [](regex_t* compiled) {
    ::regfree(compiled);
    delete compiled;
  });
  expressions_.push_back(expression);
}

bool FramePatterns::match(const profile::Frame& frame) const {
  for (const auto& regex : compiled_) {
    for (const std::string* text : {&frame.name, &frame.file, &frame.library}) {
      if (!text->empty() && ::regexec(regex.get(), text->c_str(), 0, nullptr, 0) == 0) return true;
    }
  }
  return false;
}

}  // namespace pysample::analysis
