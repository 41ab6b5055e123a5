#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace pysample::job {

// Tells the compiled programs that are likely to load Python later from those that never will, such
// as shells and launchers. To start an interpreter, a program has to name one of its entry points.
class PythonHosts {
 public:
  // Reads each program's file only once.
  bool includes(pid_t pid, const std::string& executable);

 private:
  std::map<std::string, bool> known_;  // By path.
};

}  // namespace pysample::job
