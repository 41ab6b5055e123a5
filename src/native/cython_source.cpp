#include "cython_source.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "pysample/profile/cython.hpp"

namespace pysample::native {
namespace {

// The largest modules, such as lxml's and mpi4py's, have about 15 MB of C.
constexpr off_t kMaxCythonBytes = off_t{32} << 20;
constexpr std::string_view kMarkStart = "/* \"";

std::string read_generated_file(const os::FileDescriptor& file) {
  const off_t size = ::lseek(file.get(), 0, SEEK_END);
  if (size <= 0 || size > kMaxCythonBytes) return {};
  std::string text(static_cast<std::size_t>(size), '\0');
  return ::pread(file.get(), text.data(), text.size(), 0) == size ? text : std::string();
}

}  // namespace

CythonSource::CythonSource(std::string_view text) {
  Mark definition;  // The last comment outside a function, which names the `def` that follows.
  for (std::uint32_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent == std::string_view::npos) continue;
    if (line.substr(indent).starts_with(kMarkStart)) {
      marks_[number] = parse_mark(line.substr(indent + kMarkStart.size()));
      if (indent == 0) definition = marks_[number];
    } else if (line == "}") {
      marks_[number + 1] = {};
    } else if (indent == 0 && line.find('(') != std::string_view::npos && !line.ends_with(';')) {
      definitions_[number] = line.substr(0, line.rfind('(') + 1);
      // The body of a `def` comes after the function that unpacks its arguments.
      if (line.find("__pyx_pf_") != std::string_view::npos) marks_[number] = definition;
    }
  }
}

CythonSource::Mark CythonSource::parse_mark(std::string_view text) {
  const std::size_t end = text.rfind("\":");
  const std::string_view name = text.substr(0, end);
  if (end == std::string_view::npos || !profile::is_cython_source(name)) return {};
  Mark mark{static_cast<std::uint32_t>(std::ranges::find(files_, name) - files_.begin())};
  if (mark.file == files_.size()) files_.emplace_back(name);
  std::from_chars(text.data() + end + 2, text.data() + text.size(), mark.line);
  return mark;
}

SourceLine CythonSource::source_of(std::uint32_t c_line) const {
  const auto next = marks_.upper_bound(c_line);
  if (next == marks_.begin()) return {};
  const Mark& mark = std::prev(next)->second;
  return mark.line != 0 ? SourceLine{files_[mark.file], mark.line} : SourceLine{};
}

bool CythonSource::defines(std::string_view function, std::uint32_t c_line) const {
  const auto found = definitions_.find(c_line);
  return found != definitions_.end() &&
         found->second.find(std::string(function) + "(") != std::string::npos;
}

// An installed package may have the generated file beside its library.
const CythonLines::Generated& CythonLines::generated(const DebugCall& call,
                                                     const os::Files& files) {
  if (const auto known = generated_.find(call.place.file); known != generated_.end())
    return known->second;
  std::filesystem::path path = std::filesystem::path(call.build_folder) / call.place.file;
  os::FileDescriptor file = files.open(path);
  if (!file) {
    path = std::filesystem::path(library_path_).replace_filename(path.filename());
    file = files.open(path);
  }
  Generated result{path.lexically_normal(), CythonSource(file ? read_generated_file(file) : "")};
  return generated_.emplace(call.place.file, std::move(result)).first->second;
}

// Cython names a source from the top of its project, which is one of the folders above the
// generated file. A source that is not found keeps its name.
const std::string& CythonLines::locate(const std::string& name, const std::string& folder,
                                       const os::Files& files) {
  const auto [entry, is_new] = paths_.try_emplace(name, name);
  if (!is_new) return entry->second;
  for (std::filesystem::path top = folder; top.has_relative_path(); top = top.parent_path()) {
    const std::string path = (top / name).lexically_normal();
    if (files.open(path)) return entry->second = path;
  }
  return entry->second;
}

SourceLine CythonLines::source_of(const DebugCall& call, const os::Files& files) {
  // With #line directives, the debug information names the source itself.
  if (profile::is_cython_source(call.place.file))
    return {locate(call.place.file, call.build_folder, files), call.place.line};
  if (call.place.file != call.definition.file) return {};
  const auto& [path, source] = generated(call, files);
  if (!source.defines(call.function, call.definition.line)) return {};
  SourceLine line = source.source_of(call.place.line);
  if (line.line != 0)
    line.file = locate(line.file, std::filesystem::path(path).parent_path(), files);
  return line;
}

}  // namespace pysample::native
