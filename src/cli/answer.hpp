// What the commands that answer a question share: `report`, `diff` and `dump`.
#pragma once

#include <filesystem>

#include "arguments.hpp"
#include "pysample/formats/inputs.hpp"
#include "pysample/formats/page.hpp"

namespace pysample::cli {

struct Answer {
  enum class Form : std::uint8_t { Text, Json, Html };
  Form form = Form::Text;
  std::filesystem::path path = "-";
  std::size_t rows = 10;

  [[nodiscard]] formats::Page page() const;
};

po::options_description answer_options();
Answer parse_answer(const Arguments& arguments);

// Prints the notices. Throws UserError if there is no sample, or if `output` would destroy one.
analysis::Report read_report(formats::Inputs& inputs,
                             const std::vector<std::filesystem::path>& paths,
                             const std::filesystem::path& output, bool tree_only = false);

// As wide as the terminal that `descriptor` is, if it is one.
formats::Page page_for(int descriptor);
// "-" is stdout.
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace pysample::cli
