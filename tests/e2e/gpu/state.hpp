// What the stand-ins say. A test, or its program, writes lines of "key number..." to $GPU_STATE.
#pragma once

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

// The first device is never used.
inline constexpr const char* kUuids[] = {"GPU-00000000-0000-0000-0000-000000000000",
                                         "GPU-5f2c91d0-1111-2222-3333-444444444444"};
inline constexpr unsigned kDevices = 2, kUsedDevice = 1;

inline std::vector<double> numbers(const std::string& wanted) {
  const char* path = std::getenv("GPU_STATE");
  std::ifstream file(path != nullptr ? path : "");
  std::vector<double> found;
  for (std::string line, key; std::getline(file, line);) {
    std::istringstream words(line);
    if (!(words >> key) || key != wanted) continue;
    for (std::string word; words >> word;) found.push_back(std::stod(word));
  }
  return found;
}

inline double number(const std::string& key, double otherwise = 0) {
  const std::vector<double> found = numbers(key);
  return found.empty() ? otherwise : found.front();
}
