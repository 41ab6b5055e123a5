// The output formats, and writing them from recordings.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pysample/analysis/view.hpp"
#include "pysample/import/inputs.hpp"

namespace pysample::cli {

enum class Format : std::uint8_t { Pstats, Speedscope, FlameGraph, Collapsed, ChromeTrace, Pprof };

// The help text of -f/--format.
inline constexpr const char* kFormatHelp =
    "pstats (.prof), speedscope (.json), flamegraph (.svg), collapsed or raw (.txt), chrometrace "
    "(.trace.json) or pprof (.pb.gz); "
    "repeatable. Without it the extension of -o decides, and any other extension gives pstats";

std::string_view name_of(Format format);
// With its dot.
std::string_view extension_of(Format format);
std::optional<Format> format_of_extension(const std::filesystem::path& path);

// The formats that the words after each -f name, without repeats. With no -f, the one that the
// extension of `output` stands for, or else pstats. Throws UsageError for an unknown name.
std::vector<Format> choose_formats(const std::vector<std::string>& names,
                                   const std::filesystem::path& output);

struct Output {
  Format format = Format::Pstats;
  std::filesystem::path path;  // "-" is stdout.
};

// A single format is written to exactly `output`. With several formats, each one's extension
// replaces a known extension of `output`, or else is appended.
std::vector<Output> name_outputs(const std::vector<Format>& formats,
                                 const std::filesystem::path& output);

// The path's extension: both parts of a known one such as ".trace.json", or else the last part.
std::string suffix_of(const std::filesystem::path& path);
std::string title_of(const importing::Inputs& inputs);

bool holds_recording(const std::filesystem::path& path);
// Throws UserError.
[[noreturn]] void refuse_output(const Output& output, std::string_view reason);

// Throws UserError if writing `output` would destroy an input or a recording. A recording may have
// cost a day in the batch queue, so a mistake in -o must not lose it.
void refuse_to_destroy(const Output& output, const importing::Inputs& inputs,
                       const analysis::View& view);

// Reads `paths`, which are files or folders, and writes each output through a temporary file and a
// rename, replacing a file of that name. Prints warnings about the inputs unless `quiet`, and
// nothing else. Throws a std::runtime_error for the user, also if the view holds no sample.
void write_outputs(const std::vector<std::filesystem::path>& paths,
                   const std::vector<Output>& outputs, const analysis::View& view,
                   bool quiet = false);

}  // namespace pysample::cli
