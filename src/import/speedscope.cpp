#include "pysample/import/speedscope.hpp"

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "frame_text.hpp"
#include "pysample/profile/recording_error.hpp"

namespace pysample::importing {
namespace {

using nlohmann::json;
using profile::FrameKind;
using profile::RecordingError;
using profile::StackId;

RecordingError malformed(const std::string& reason) {
  return RecordingError("it is cut or malformed speedscope JSON (" + reason + "); export it again");
}

// The format does not say which frames are Python's, so the file's name decides.
bool is_python_source(const std::string& file, std::uint32_t line) {
  const std::string name = file.substr(file.rfind('/') + 1);
  return file.starts_with('<') || name.ends_with(".py") || name.ends_with(".pyx") ||
         (line > 0 && name.find('.') == std::string::npos);
}

// Gives nothing for pyinstrument's `[self]`, which stands for the own time of its caller.
std::optional<profile::Frame> speedscope_frame(const json& entry) {
  const auto name = entry.at("name").get<std::string>();
  const auto file = entry.contains("file") && !entry["file"].is_null()
                        ? entry["file"].get<std::string>()
                        : std::string();
  const auto line = entry.contains("line") && entry["line"].is_number_unsigned()
                        ? entry["line"].get<std::uint32_t>()
                        : 0;
  if (name == "[self]") return std::nullopt;
  if (file.empty()) return parse_frame(name);
  if (file == "<built-in>")
    return profile::Frame{FrameKind::Builtin, "<built-in method " + name + ">"};
  if (is_python_source(file, line)) return profile::Frame{FrameKind::Python, name, file, "", line};
  return line > 0 ? profile::Frame{FrameKind::Native, name, file, "", line}
                  : native_frame(name, file);
}

// Gives nothing for a profile whose weights are plain counts.
std::optional<double> seconds_per(const std::string& unit) {
  static const std::map<std::string, double> seconds{
      {"seconds", 1}, {"milliseconds", 1e-3}, {"microseconds", 1e-6}, {"nanoseconds", 1e-9}};
  if (unit == "none") return std::nullopt;
  if (!seconds.contains(unit))
    throw RecordingError("it measures " + unit + ", not time; give a profile of time");
  return seconds.at(unit);
}

class SpeedscopeReader {
 public:
  explicit SpeedscopeReader(const StackOptions& options) : options_(options) {}

  StackFile read(const json& file) {
    for (const json& entry : file.at("shared").at("frames")) {
      const auto frame = speedscope_frame(entry);
      frames_.push_back(frame ? std::optional(tree_.table().intern(*frame)) : std::nullopt);
    }
    tree_.lacks_times = !options_.rate;
    for (const json& part : file.at("profiles")) {
      unit_seconds_ = seconds_per(part.at("unit").get<std::string>());
      if (unit_seconds_) tree_.lacks_times = false;
      root_ = options_.by_thread
                  ? push_marker(profile::kEmptyStack, part.at("name").get<std::string>())
                  : profile::kEmptyStack;
      if (part.at("type") == "evented") {
        read_events(part.at("events"));
      } else {
        read_samples(part.at("samples"), part.at("weights"));
      }
    }
    return {std::move(tree_)};
  }

 private:
  void read_samples(const json& samples, const json& weights) {
    if (samples.size() != weights.size()) throw malformed("samples and weights differ in number");
    for (std::size_t index = 0; index < samples.size(); ++index) {
      check_depth(samples.at(index).size());
      StackId stack = root_;
      for (const json& frame : samples.at(index)) stack = push(stack, frame);
      // pysample writes an empty stack for a stretch in which a thread has no sample.
      if (stack != root_) add(stack, weights.at(index).get<double>());
    }
  }

  void read_events(const json& events) {
    std::vector<StackId> open;
    double last = 0;
    for (const json& event : events) {
      const auto at = event.at("at").get<double>();
      if (!open.empty() && open.back() != root_) add(open.back(), at - last);
      last = at;
      if (event.at("type") == "O") {
        open.push_back(push(open.empty() ? root_ : open.back(), event.at("frame")));
        check_depth(open.size());
      } else if (open.empty()) {
        throw malformed("a frame is closed that is not open");
      } else {
        open.pop_back();
      }
    }
  }

  StackId push(StackId parent, const json& index) {
    if (!index.is_number_unsigned() || index.get<std::size_t>() >= frames_.size())
      throw malformed("a stack has a frame that is not listed");
    const std::optional<profile::FrameId> frame = frames_[index.get<std::size_t>()];
    return frame ? tree_.table().push(parent, *frame) : parent;
  }

  StackId push_marker(StackId parent, std::string name) {
    return tree_.table().push(parent, tree_.table().intern(analysis::marker(std::move(name))));
  }

  void add(StackId stack, double weight) {
    if (!(weight >= 0 && weight <= kMaxCount)) throw malformed("a weight is negative or too large");
    if (weight == 0) return;
    if (!unit_seconds_) {
      tree_.add(stack, analysis::weight_of_samples(std::round(weight), options_.rate));
      return;
    }
    const double seconds = weight * *unit_seconds_;
    if (first_seconds_ == 0) first_seconds_ = seconds;
    if (seconds != first_seconds_) tree_.has_uneven_samples = true;
    tree_.add(stack, {seconds, 1});
  }

  const StackOptions& options_;
  analysis::CallTree tree_;
  std::vector<std::optional<profile::FrameId>> frames_;
  double first_seconds_ = 0;
  // These two belong to the profile that is being read.
  std::optional<double> unit_seconds_;
  StackId root_ = profile::kEmptyStack;
};

}  // namespace

bool looks_like_speedscope(std::string_view start, std::string_view end) {
  const auto names_schema = [](std::string_view text) {
    return text.find("\"$schema\"") != std::string_view::npos &&
           text.find("speedscope") != std::string_view::npos;
  };
  const std::size_t first = start.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return first != std::string_view::npos && start[first] == '{' &&
         (names_schema(start) || names_schema(end));
}

StackFile decode_speedscope(std::string_view text, const StackOptions& options) {
  try {
    return SpeedscopeReader(options).read(json::parse(text));
  } catch (const json::parse_error& error) {
    throw malformed("at byte " + std::to_string(error.byte));
  } catch (const json::exception&) {
    throw malformed("a value is missing or of the wrong type");
  }
}

}  // namespace pysample::importing
