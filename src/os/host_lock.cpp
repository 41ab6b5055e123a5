#include "pysample/os/host_lock.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>

namespace pysample::os {

// A name in the abstract socket namespace: nothing listens, and no file is left after a kill.
std::optional<FileDescriptor> lock_on_host(std::string_view name) {
  FileDescriptor holder(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(&address.sun_path[1], sizeof address.sun_path - 1, "pysample.{}.{}", ::getuid(),
                   name);
  if (::bind(holder.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == EADDRINUSE) {
    return std::nullopt;
  }
  return holder;
}

}  // namespace pysample::os
