#include "output_options.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <boost/algorithm/string/case_conv.hpp>

#include "input_notices.hpp"
#include "messages.hpp"
#include "outputs.hpp"

namespace pysample::cli {

namespace fs = std::filesystem;

reporting::TextPage OutputOptions::page() const {
  return path == "-" ? page_for(STDOUT_FILENO) : reporting::TextPage();
}

po::options_description describe_output_options() {
  po::options_description options("Options", kHelpColumns);
  auto add = options.add_options();
  add("output,o", takes("OUT"),
      "the file to write (default: stdout); .html gives a page for a browser, and .json gives "
      "JSON");
  add("json", "print everything as JSON");
  add("rows", takes("N"), "rows in each table of the text (default: 10)");
  return options;
}

OutputOptions parse_output_options(const Arguments& arguments) {
  OutputOptions output;
  if (arguments.has("output")) output.path = arguments.text("output");
  if (output.path.empty() || fs::is_directory(output.path))
    throw UsageError("-o needs a file name, such as report.html");
  const std::string extension = boost::to_lower_copy(output.path.extension().native());
  if (extension == ".svg")
    throw UsageError("this writes text, .json or .html; for a flame graph, use `pysample flame`");
  if (extension == ".html" || extension == ".htm") output.form = OutputOptions::Form::Html;
  if (arguments.has("json") && output.form == OutputOptions::Form::Html)
    throw UsageError("give either --json or an .html file, not both");
  if (arguments.has("json") || extension == ".json") output.form = OutputOptions::Form::Json;
  output.rows = static_cast<std::size_t>(
      arguments.number("rows", 1, 1e6, "a number of rows").value_or(output.rows));
  return output;
}

analysis::Report read_report(importing::Inputs& inputs, const std::vector<fs::path>& paths,
                             const fs::path& output,
                             const std::function<analysis::Report()>& read) {
  refuse_to_destroy({Format::Collapsed, output}, inputs, inputs.view());
  analysis::Report report = read();
  if (report.tree.empty()) throw UserError(explain_no_samples(inputs, inputs.view(), paths));
  print_notices(inputs, report.tree.lacks_times);
  return report;
}

reporting::TextPage page_for(int descriptor) {
  winsize size{};
  const bool is_terminal = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  const char* stated = std::getenv("COLUMNS");
  const std::size_t columns =
      parse_number<std::size_t>(stated != nullptr ? stated : "").value_or(size.ws_col);
  if (columns == 0) return reporting::TextPage();
  const char* no_colour = std::getenv("NO_COLOR");
  constexpr std::size_t kNarrowestPage = 40;
  return reporting::TextPage(std::max(columns, kNarrowestPage),
                             is_terminal && (no_colour == nullptr || *no_colour == '\0'));
}

void write_text(const fs::path& path, std::string_view text) {
  exporting::OutputFile file(path);
  file.sink()(text);
  file.commit();
  if (!exporting::is_stream(path)) say("wrote " + shell_word(path.native()));
}

}  // namespace pysample::cli
