#pragma once

#include <map>
#include <string>
#include <string_view>

#include <set>
#include "pysample/native/names.hpp"

namespace pysample::native {

// numba compiles each parallel loop into objects of its own, and names the loop only by an address.
// The function that contains the loop comes in a later object, which holds a copy of the loop.
class NumbaLoops {
 public:
  // Pass the objects newest first. Returns the symbol of the Python wrapper of the function that
  // this object's loops belong to, or an empty string.
  std::string owner_of(std::string_view image) {
    constexpr std::string_view kWrapper{"\0_ZN7cpython", 12};
    std::string owner;
    for (auto at = image.find(kWrapper); at != kNowhere; at = image.find(kWrapper, at + 1)) {
      const auto symbol = image.substr(at + 1, image.find('\0', at + 1) - at - 1);
      if (symbol.find(kNumbaLoop) == kNowhere) owner = symbol;
    }
    for (auto at = image.find(kNumbaLoop); at != kNowhere; at = image.find(kNumbaLoop, at + 1)) {
      const std::string_view rest = image.substr(at + kNumbaLoop.size());
      std::string& known =
          owners_[std::string(rest.substr(0, rest.find_first_not_of("0123456789abcdef")))];
      if (owner.empty()) return known;
      known = owner;
    }
    // An object also holds the loops of the functions that its function calls, and those loops
    // cannot be told from the function's own.
    return has_one_user_function(image) ? owner : std::string();
  }

 private:
  static bool has_one_user_function(std::string_view image) {
    constexpr std::string_view kEnvironment = "_ZN08NumbaEnv";
    std::set<std::string_view> functions;
    for (auto at = image.find(kEnvironment); at != kNowhere;
         at = image.find(kEnvironment, at + 1)) {
      const auto name =
          image.substr(at + kEnvironment.size(), image.find('\0', at) - at - kEnvironment.size());
      if (!name.starts_with("5numba") && name.find("_3cdynamic_3e") == kNowhere &&
          name.find(kNumbaLoop) == kNowhere)
        functions.insert(name);
    }
    return functions.size() <= 1;
  }

  static constexpr auto kNowhere = std::string_view::npos;
  std::map<std::string, std::string> owners_;
};

}  // namespace pysample::native
