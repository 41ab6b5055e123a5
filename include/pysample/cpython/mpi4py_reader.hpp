#pragma once

#include <map>
#include <string>
#include <unordered_map>

#include "pysample/cpython/stack_reader.hpp"

namespace pysample::cpython {

// What the operands of a call of mpi4py say. Ranks are those of the call's communicator.
struct Mpi4pyCall {
  const std::string* method = nullptr;  // Such as "Comm.recv". It lives as long as the reader.
  // False if the arguments could not be read, or are requests, which do not tell their peers.
  bool knows_peers = false;
  bool is_on_world = false;
  bool from_any_source = false;
  std::optional<std::uint32_t> source, destination, root, tag;
  std::optional<std::uint64_t> bytes;
};

// Reads calls of mpi4py's methods in one process.
class Mpi4pyReader {
 public:
  explicit Mpi4pyReader(const Layout& layout) : layout_(layout) {}

  // In Open MPI, COMM_WORLD is the address of a variable. Other MPIs have a fixed handle for it.
  void set_open_mpi_world(Address address) { open_mpi_world_ = address; }

  // `operands` must be of a function of mpi4py. Without `reads_values`, only the method is named.
  Mpi4pyCall read(os::Memory& memory, os::Memory& live, CallOperands operands, bool reads_values);

 private:
  struct Type {
    std::string name;
    // mpi4py's class that it derives from, such as "Comm" for an Intracomm. Empty for other types.
    std::string mpi_class;
    bool is_int = false;  // Also for a subclass, such as an IntEnum of tags.
  };
  struct Method {
    std::string name;
    std::vector<std::string_view> parameters;
  };
  class Arguments;

  const Type& type_at(os::Memory& live, Address type);
  const Type& type_of(os::Memory& memory, os::Memory& live, Address object);
  const Method* find_method(os::Memory& live, Address definition, const std::string& mpi_class);

  const Layout& layout_;
  Address open_mpi_world_ = 0;
  std::unordered_map<Address, Type> types_;
  std::map<std::pair<Address, std::string>, Method> methods_;
};

}  // namespace pysample::cpython
