#include "pysample/os/descriptor_budget.hpp"

#include <sys/resource.h>

namespace pysample::os {
namespace {

bool is_within(const FileDescriptor& descriptor, double share_of_limit) {
  rlimit limit{};
  return descriptor && ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         descriptor.get() < share_of_limit * static_cast<double>(limit.rlim_cur);
}

}  // namespace

bool can_keep(const FileDescriptor& descriptor) { return is_within(descriptor, 0.5); }
bool can_borrow(const FileDescriptor& descriptor) { return is_within(descriptor, 0.75); }

}  // namespace pysample::os
