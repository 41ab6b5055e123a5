#include "pysample/os/descriptor_budget.hpp"

#include <sys/resource.h>

namespace pysample::os {
namespace {

// The shares of RLIMIT_NOFILE that optional descriptors may fill: those that stay open, and those
// that are open for a moment. The rest is left for descriptors that are needed.
constexpr double kKeptShare = 0.5;
constexpr double kBorrowedShare = 0.75;

bool is_within(const FileDescriptor& descriptor, double share_of_limit) {
  rlimit limit{};
  return descriptor && ::getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         descriptor.get() < share_of_limit * static_cast<double>(limit.rlim_cur);
}

}  // namespace

bool can_keep(const FileDescriptor& descriptor) { return is_within(descriptor, kKeptShare); }
bool can_borrow(const FileDescriptor& descriptor) { return is_within(descriptor, kBorrowedShare); }

}  // namespace pysample::os
