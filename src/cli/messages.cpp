#include "messages.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <thread>

#include "pysample/job/once_per_host.hpp"
#include "pysample/job/placement.hpp"
#include "pysample/profile/text.hpp"

namespace pysample::cli {

void say(std::string_view message) {
  std::string text;
  while (!message.empty()) {
    const std::string_view line = message.substr(0, message.find('\n'));
    text += fmt::format("pysample: {}\n", profile::printable(line));
    message.remove_prefix(std::min(line.size() + 1, message.size()));
  }
  // A closed or full stderr must not end the run, and there is nowhere else to report it.
  static_cast<void>(std::fputs(text.c_str(), stderr));
}

void warn(std::string_view message) { say(fmt::format("warning: {}", message)); }

void say_once_per_host(std::string_view topic, std::string_view message) {
  const auto placement = job::placement_of(::getpid());
  if (!placement || job::is_first_on_host(*placement, topic)) say(message);
}

void give_up(std::string_view message) {
  say_once_per_host("start", message);
  // The launcher kills all ranks when one exits, so wait until the message has been printed.
  const auto placement = job::placement_of(::getpid());
  if (placement && placement->size != 1U) std::this_thread::sleep_for(job::kStartSpread);
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char character) {
    return std::isalnum(character) != 0 ||
           std::string_view("_-+=.,/:@%").find(static_cast<char>(character)) != std::string::npos;
  };
  if (!word.empty() && std::all_of(word.begin(), word.end(), is_plain)) return std::string(word);
  std::string result = "'";
  for (const char character : profile::printable(word)) {
    result += character == '\'' ? std::string("'\\''") : std::string(1, character);
  }
  return result + "'";
}

}  // namespace pysample::cli
