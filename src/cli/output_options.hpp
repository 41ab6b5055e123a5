// What `report`, `diff` and `dump` share: the choice of text, JSON or a page, and where it goes.
#pragma once

#include <filesystem>

#include "arguments.hpp"
#include "pysample/analysis/report_builder.hpp"
#include "pysample/import/inputs.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::cli {

struct OutputOptions {
  enum class Form : std::uint8_t { Text, Json, Html };
  Form form = Form::Text;
  std::filesystem::path path = "-";
  std::size_t rows = 10;

  [[nodiscard]] reporting::TextPage page() const;
};

po::options_description describe_output_options();
OutputOptions parse_output_options(const Arguments& arguments);

// Calls `read`, and prints the notices about the inputs. Throws UserError if there is no sample, or
// if writing to `output` would destroy a profile.
analysis::Report read_report(importing::Inputs& inputs,
                             const std::vector<std::filesystem::path>& paths,
                             const std::filesystem::path& output,
                             const std::function<analysis::Report()>& read);

// If `descriptor` is a terminal, the page takes its width from that terminal.
reporting::TextPage page_for(int descriptor);
// "-" is stdout.
void write_text(const std::filesystem::path& path, std::string_view text);

}  // namespace pysample::cli
