#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "messages.hpp"
#include "outputs.hpp"

namespace pysample::cli {
namespace {

struct Spelling {
  std::string_view text;
  Format format;
};

// In both tables, a format's first spelling is its usual one.
constexpr std::array kNames{
    Spelling{"pstats", Format::Pstats},         Spelling{"speedscope", Format::Speedscope},
    Spelling{"flamegraph", Format::FlameGraph}, Spelling{"collapsed", Format::Collapsed},
    Spelling{"raw", Format::Collapsed},         Spelling{"chrometrace", Format::ChromeTrace},
    Spelling{"pprof", Format::Pprof},
};
constexpr std::array kExtensions{
    Spelling{".prof", Format::Pstats},         Spelling{".pstats", Format::Pstats},
    Spelling{".json", Format::Speedscope},     Spelling{".svg", Format::FlameGraph},
    Spelling{".txt", Format::Collapsed},       Spelling{".folded", Format::Collapsed},
    Spelling{".collapsed", Format::Collapsed}, Spelling{".trace.json", Format::ChromeTrace},
    Spelling{".pb.gz", Format::Pprof},         Spelling{".pprof", Format::Pprof},
};

std::optional<Format> look_up(const auto& table, std::string_view text) {
  const auto found = std::ranges::find(table, text, &Spelling::text);
  return found == table.end() ? std::nullopt : std::optional(found->format);
}

}  // namespace

std::string_view name_of(Format format) {
  return std::ranges::find(kNames, format, &Spelling::format)->text;
}

std::string_view extension_of(Format format) {
  return std::ranges::find(kExtensions, format, &Spelling::format)->text;
}

std::string suffix_of(const std::filesystem::path& path) {
  const std::string both = path.stem().extension().native() + path.extension().native();
  return look_up(kExtensions, both) ? both : path.extension().native();
}

std::optional<Format> format_of_extension(const std::filesystem::path& path) {
  return look_up(kExtensions, suffix_of(path));
}

std::vector<Format> choose_formats(const std::vector<std::string>& names,
                                   const std::filesystem::path& output) {
  if (names.empty()) return {format_of_extension(output).value_or(Format::Pstats)};
  std::vector<Format> formats;
  for (const std::string& name : names) {
    const std::optional<Format> format = look_up(kNames, name);
    if (!format) {
      throw UsageError(
          fmt::format("unknown format {}; choose pstats, speedscope, flamegraph, collapsed, "
                      "chrometrace or pprof",
                      shell_word(name)));
    }
    if (std::ranges::find(formats, *format) == formats.end()) formats.push_back(*format);
  }
  return formats;
}

std::vector<Output> name_outputs(const std::vector<Format>& formats,
                                 const std::filesystem::path& output) {
  if (formats.size() == 1) return {{formats.front(), output}};
  std::string stem = output;
  if (format_of_extension(output)) stem.resize(stem.size() - suffix_of(output).size());
  std::vector<Output> outputs;
  outputs.reserve(formats.size());
  for (const Format format : formats) {
    outputs.push_back({format, stem + std::string(extension_of(format))});
  }
  return outputs;
}

}  // namespace pysample::cli
