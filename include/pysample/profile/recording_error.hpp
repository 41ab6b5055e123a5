#pragma once

#include <stdexcept>

namespace pysample::profile {

// A recording cannot be read. what() is a clause for the user that follows the file's name.
class RecordingError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace pysample::profile
