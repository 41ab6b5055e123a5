#include "pysample/os/descriptor_budget.hpp"

#include <sys/resource.h>

namespace pysample::os {

bool can_keep(const FileDescriptor& descriptor) {
  rlimit limit{};
  return descriptor && ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         static_cast<rlim_t>(descriptor.get()) < limit.rlim_cur / 2;
}

}  // namespace pysample::os
