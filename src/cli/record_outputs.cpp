#include "record_outputs.hpp"

#include <fmt/format.h>

#include "messages.hpp"
#include "pysample/export/prof_file.hpp"

namespace pysample::cli {
namespace {

namespace fs = std::filesystem;

// Saves a recording whose file was removed or replaced, by copying it from the open descriptor.
// Returns the message for the user.
std::string rescue(const fs::path& held, const fs::path& lost, const analysis::View& view) {
  const std::string name = fmt::format("{}.saved-{}.prof", lost.stem().native(), ::getpid());
  const std::string cause = fmt::format("{} was removed or replaced", shell_word(lost.native()));
  std::error_code error;
  for (const fs::path& folder : {lost.parent_path(), fs::path(), fs::temp_directory_path(error)}) {
    if (!fs::copy_file(held, folder / name, error)) continue;
    exporting::finish_prof_file(folder / name, view);
    return fmt::format("{}, so the profile is in {}", cause, shell_word((folder / name).native()));
  }
  return cause + ", and the profile could not be saved elsewhere";
}

}  // namespace

std::optional<std::string> finish_outputs(const job::OutputFiles& files,
                                          const RecordOptions& options) {
  const fs::path held = fmt::format("/proc/self/fd/{}", files.descriptor.get());
  std::vector<Output> others;
  for (std::size_t index = 0; index < files.outputs.size(); ++index) {
    if (index == options.request.output.recording) continue;
    others.push_back({options.formats[index], files.outputs[index]});
  }
  try {
    std::error_code gone;
    if (!fs::equivalent(held, files.recording, gone)) {
      return rescue(held, files.recording, options.view);
    }
    const bool is_output = options.request.output.recording.has_value();
    if (is_output &&
        !exporting::finish_prof_file(files.recording, options.view, files.totals.get()) &&
        options.view.filters_samples()) {
      throw UserError("no samples match the view");
    }
    if (!others.empty()) write_outputs({files.recording}, others, options.view, true);
    if (!is_output) fs::remove(files.recording);
    return std::nullopt;
  } catch (const std::exception& error) {
    return fmt::format("{}. The recording is kept in {}, for `pysample convert`", error.what(),
                       shell_word(files.recording.native()));
  }
}

}  // namespace pysample::cli
