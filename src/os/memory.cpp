#include "pysample/os/memory.hpp"

#include <sys/uio.h>
#include <cerrno>
#include "pysample/os/procfs.hpp"

namespace pysample::os {

std::size_t Memory::read_pieces(std::span<const iovec> local, std::span<const iovec> remote) {
  std::size_t total = 0;
  for (std::size_t piece = 0; piece < remote.size(); ++piece) {
    const std::size_t size = read_some(reinterpret_cast<Address>(remote[piece].iov_base),
                                       local[piece].iov_base, remote[piece].iov_len);
    total += size;
    if (size < remote[piece].iov_len) break;
  }
  return total;
}

std::string Memory::bytes(Address address, std::size_t size) {
  std::string text(size, '\0');
  text.resize(read_some(address, text.data(), size));
  return text;
}

std::string Memory::c_string(Address address, std::size_t limit) {
  const std::string text = bytes(address, limit);
  const std::size_t end = text.find('\0');
  return end == std::string::npos ? std::string() : text.substr(0, end);
}

std::size_t ProcessMemory::read_some(Address address, void* target, std::size_t size) {
  const iovec local{target, size};
  const iovec remote{reinterpret_cast<void*>(address), size};  // NOLINT(*-int-to-ptr)
  ssize_t count = ::process_vm_readv(pid_, &local, 1, &remote, 1, 0);
  if (count < 0 && errno == ESRCH)
    count = ::process_vm_readv(live_thread(pid_), &local, 1, &remote, 1, 0);
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

std::size_t ProcessMemory::read_pieces(std::span<const iovec> local,
                                       std::span<const iovec> remote) {
  const ssize_t count =
      ::process_vm_readv(pid_, local.data(), local.size(), remote.data(), remote.size(), 0);
  return count < 0 ? 0 : static_cast<std::size_t>(count);
}

}  // namespace pysample::os
