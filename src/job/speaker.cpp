#include "pysample/job/speaker.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <vector>

#include "pysample/job/output_files.hpp"

namespace pysample::job {

// The claim is a name in the abstract socket namespace: nothing listens, and no file is left.
bool is_first_to_raise(const profile::Placement& placement, std::string_view topic) {
  static std::vector<os::FileDescriptor> claims;
  os::FileDescriptor claim(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un name{.sun_family = AF_UNIX};
  fmt::format_to_n(&name.sun_path[1], sizeof name.sun_path - 1, "pysample.{}.{}.{}", ::getuid(),
                   short_job_id(placement.job), topic);
  if (::bind(claim.get(), reinterpret_cast<const sockaddr*>(&name), sizeof name) != 0) {
    return errno != EADDRINUSE;
  }
  claims.push_back(std::move(claim));
  return true;
}

}  // namespace pysample::job
