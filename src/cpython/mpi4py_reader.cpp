#include "pysample/cpython/mpi4py_reader.hpp"

#include <algorithm>

#include "pysample/cpython/objects.hpp"

namespace pysample::cpython {
namespace {

using Names = std::vector<std::string_view>;

// mpi4py has about 500 methods. These bound the caches, and the walk through a type's bases.
constexpr std::size_t kMaxMpiMethods = 2048;
constexpr std::size_t kMaxMpiTypes = 1024;
constexpr int kMaxMpiBases = 16;
constexpr std::size_t kMaxMpiMethodBytes = 64;
constexpr std::uint32_t kMaxArrayDimensions = 64;

constexpr std::uint32_t kMpichWorld = 0x44000000;
constexpr Address kStandardAbiWorld = 0x101;

struct Signature {
  Names methods;
  Names parameters;  // As far as the last one that is read.
};

// Those of Comm's methods whose arguments are read. The lower-case ones take objects, whose size is
// not known.
const std::vector<Signature>& comm_signatures() {
  static const std::vector<Signature> all{
      {{"Send", "Ssend", "Bsend", "Rsend"}, {"buf", "dest", "tag"}},
      {{"send", "ssend", "bsend"}, {"obj", "dest", "tag"}},
      {{"Recv", "recv"}, {"buf", "source", "tag"}},
      {{"Probe", "probe", "Iprobe", "iprobe", "Mprobe", "mprobe", "Improbe", "improbe"},
       {"source", "tag"}},
      {{"Sendrecv"}, {"sendbuf", "dest", "sendtag", "recvbuf", "source", "recvtag"}},
      {{"sendrecv"}, {"sendobj", "dest", "sendtag", "recvbuf", "source", "recvtag"}},
      {{"Sendrecv_replace"}, {"buf", "dest", "sendtag", "source", "recvtag"}},
      {{"Bcast"}, {"buf", "root"}},
      {{"bcast"}, {"obj", "root"}},
      {{"Gather", "Gatherv", "Scatter", "Scatterv"}, {"sendbuf", "recvbuf", "root"}},
      {{"gather", "scatter"}, {"sendobj", "root"}},
      {{"Reduce"}, {"sendbuf", "recvbuf", "op", "root"}},
      {{"reduce"}, {"sendobj", "op", "root"}},
      {{"Allreduce", "Allgather", "Allgatherv", "Alltoall", "Alltoallv", "Alltoallw", "Scan",
        "Exscan", "Reduce_scatter", "Reduce_scatter_block"},
       {"sendbuf", "recvbuf"}}};
  return all;
}

}  // namespace

// The arguments of one call, by the names of the method's parameters.
class Mpi4pyReader::Arguments {
 public:
  Arguments(Mpi4pyReader& reader, os::Memory& memory, os::Memory& live, const Method& method)
      : reader_(reader), memory_(memory), live_(live), method_(method) {}

  // False if the keywords cannot be read.
  bool bind(const CallOperands& operands) {
    const Address names = operands.keyword_names;
    if (names != 0 && type_name(names) != "tuple") return false;
    const Address keywords = names != 0 ? field(names, 0) : 0;
    if (keywords > operands.argument_count) return false;
    const std::size_t positional = operands.argument_count - keywords;
    std::copy_n(operands.arguments.begin(), positional, values_.begin());
    for (std::size_t index = 0; index < keywords; ++index) {
      const auto name = read_str(memory_, layout_, tuple_item(names, index));
      if (!name) return false;
      if (has(*name)) values_[place_of(*name)] = operands.arguments[positional + index];
    }
    return true;
  }

  // `any_source` is this MPI's value of ANY_SOURCE, if it is known.
  void read_peers(std::optional<std::int64_t> any_source, Mpi4pyCall& call) {
    call.knows_peers = true;
    const auto rank_in = [&](std::string_view name, std::int64_t unstated) {
      const auto value = has(name) ? number(name, unstated) : -1;
      call.knows_peers = call.knows_peers && value;
      return value >= 0 ? std::optional(static_cast<std::uint32_t>(*value)) : std::nullopt;
    };
    call.source = rank_in("source", -1);
    call.destination = rank_in("dest", -1);
    call.root = rank_in("root", 0);
    // A receive from PROC_NULL does not wait, so a negative source of any other call is ANY_SOURCE.
    if (has("source") && !call.source && call.knows_peers)
      call.from_any_source = !has("dest") || at("source") == 0 || number("source") == any_source;

    const bool receives = call.source || call.from_any_source;
    const std::string_view tag_name = has("tag") ? "tag" : receives ? "recvtag" : "sendtag";
    const auto tag = has(tag_name) ? number(tag_name, receives ? -1 : 0) : -1;
    if (tag >= 0) call.tag = static_cast<std::uint32_t>(*tag);
  }

  // Of the buffer that holds this rank's share of the data.
  std::optional<std::uint64_t> bytes() {
    if (method_.name == "Comm.recv" || method_.name == "Comm.sendrecv") return std::nullopt;
    if (method_.name.starts_with("Comm.Scatter")) return bytes_of_message(at("recvbuf"));
    return bytes_of_message(has("buf") ? at("buf") : at("sendbuf"));
  }
  // An Allreduce in place has its data in the buffer for the result.
  std::optional<std::uint64_t> bytes_of_result() { return bytes_of_message(at("recvbuf")); }

 private:
  [[nodiscard]] std::size_t place_of(std::string_view name) const {
    return std::ranges::find(method_.parameters, name) - method_.parameters.begin();
  }
  [[nodiscard]] bool has(std::string_view name) const {
    return place_of(name) < method_.parameters.size();
  }
  [[nodiscard]] Address at(std::string_view name) const {
    return has(name) ? values_[place_of(name)] : 0;
  }
  const std::string& type_name(Address object) {
    return reader_.type_of(memory_, live_, object).name;
  }
  // The word at this index after the object's header.
  Address field(Address object, Address index) {
    return memory_.pointer(object + layout_.object.header + index * sizeof(Address));
  }
  Address tuple_item(Address tuple, Address index) {
    return memory_.pointer(tuple + layout_.object.tuple_items + index * sizeof(Address));
  }

  std::optional<std::int64_t> number(std::string_view name, std::int64_t unstated = -1) {
    const Address object = at(name);
    if (object == 0) return unstated;
    const Type& type = reader_.type_of(memory_, live_, object);
    if (type.is_int) return read_small_int(memory_, layout_, object);
    if (type.name == "numpy.int64" || type.name == "numpy.int32")
      return static_cast<std::int32_t>(field(object, 0));
    return std::nullopt;
  }

  // A message is a buffer, or a list or tuple of a buffer and a datatype. One that states a count
  // may use only a part of its buffer, and so has no size here.
  std::optional<std::uint64_t> bytes_of_message(Address object) {
    if (object == 0) return std::nullopt;
    const bool is_list = type_name(object) == "list";
    if (!is_list && type_name(object) != "tuple") return bytes_of_buffer(object);
    const auto item = [&](Address index) {
      return is_list ? memory_.pointer(field(object, 1) + index * sizeof(Address))
                     : tuple_item(object, index);
    };
    if (field(object, 0) != 2 || reader_.type_of(memory_, live_, item(1)).mpi_class != "Datatype")
      return std::nullopt;
    return bytes_of_buffer(item(0));
  }

  std::optional<std::uint64_t> bytes_of_buffer(Address object) {
    const std::string& type = type_name(object);
    if (type == "bytes" || type == "bytearray") return field(object, 0);
    // The item size follows the type code in the descriptor that is an array's fourth field.
    if (type == "array.array")
      return field(object, 0) * memory_.read<std::uint32_t>(field(object, 3) + 4).value_or(0);
    if (type != "numpy.ndarray") return std::nullopt;
    // MPI takes only contiguous arrays, whose size is the largest of length times stride. The
    // stride of an axis of length 1 may be anything, unless there is no other axis.
    const auto dimensions = static_cast<std::uint32_t>(field(object, 1));
    if (dimensions == 0 || dimensions > kMaxArrayDimensions) return std::nullopt;
    std::optional<std::uint64_t> bytes;
    for (Address offset = 0; offset < dimensions * sizeof(Address); offset += sizeof(Address)) {
      const Address length = memory_.pointer(field(object, 2) + offset);
      if (length == 0) return 0;
      if (length > 1 || dimensions == 1)
        bytes = std::max(bytes.value_or(0), length * memory_.pointer(field(object, 3) + offset));
    }
    return bytes;
  }

  Mpi4pyReader& reader_;
  os::Memory& memory_;
  os::Memory& live_;
  const Method& method_;
  const Layout& layout_ = reader_.layout_;
  std::array<Address, CallOperands::kMaxArguments> values_{};
};

const Mpi4pyReader::Type& Mpi4pyReader::type_at(os::Memory& live, Address type) {
  constexpr std::string_view kModule = "mpi4py.MPI.";
  const auto [entry, is_new] = types_.try_emplace(type);
  Type& found = entry->second;
  if (!is_new) return found;
  found.name = name_of_type(live, layout_, type);
  for (int step = 0; step < kMaxMpiBases && type != 0; ++step) {
    const std::string name = name_of_type(live, layout_, type);
    if (name.starts_with(kModule)) found.mpi_class = name.substr(kModule.size());
    found.is_int = found.is_int || name == "int";
    type = live.pointer(type + layout_.object.type_base());
  }
  return found;
}

const Mpi4pyReader::Type& Mpi4pyReader::type_of(os::Memory& memory, os::Memory& live,
                                                Address object) {
  return type_at(live, object != 0 ? memory.pointer(object + layout_.object.type()) : 0);
}

const Mpi4pyReader::Method* Mpi4pyReader::find_method(os::Memory& live, Address definition,
                                                      const std::string& mpi_class) {
  if (const auto known = methods_.find({definition, mpi_class}); known != methods_.end())
    return &known->second;
  const std::string name = live.c_string(live.pointer(definition), kMaxMpiMethodBytes);
  if (name.empty() || methods_.size() == kMaxMpiMethods) return nullptr;
  Method& method = methods_[{definition, mpi_class}] = {mpi_class + '.' + name};
  for (const Signature& signature : comm_signatures()) {
    if (mpi_class != "Comm" || std::ranges::count(signature.methods, name) == 0) continue;
    method.parameters = signature.parameters;
  }
  return &method;
}

Mpi4pyCall Mpi4pyReader::read(os::Memory& memory, os::Memory& live, CallOperands operands,
                              bool reads_values) {
  if (operands.definition == 0) return {};
  if (types_.size() > kMaxMpiTypes) types_.clear();
  // A method can also be called through its class, as in Comm.Send(comm, ...).
  if (operands.self == 0 && operands.argument_count > 0) {
    operands.self = operands.arguments[0];
    std::shift_left(operands.arguments.begin(), operands.arguments.end(), 1);
    --operands.argument_count;
  }
  const Type& type = type_of(memory, live, operands.self);
  const std::string& mpi_class =
      (type.name == "type" ? type_at(live, operands.self) : type).mpi_class;
  const Method* method =
      mpi_class.empty() ? nullptr : find_method(live, operands.definition, mpi_class);
  if (method == nullptr) return {};
  Mpi4pyCall call{&method->name};
  if (!reads_values || type.mpi_class != "Comm") return call;

  const Address handle = memory.pointer(operands.self + layout_.object.header);
  std::optional<std::int64_t> any_source;
  if (handle == kStandardAbiWorld || (open_mpi_world_ != 0 && handle == open_mpi_world_))
    any_source = -1;
  if (open_mpi_world_ == 0 && static_cast<std::uint32_t>(handle) == kMpichWorld) any_source = -2;
  call.is_on_world = any_source.has_value();
  Arguments arguments(*this, memory, live, *method);
  if (method->parameters.empty() || !operands.has_arguments || !arguments.bind(operands))
    return call;
  arguments.read_peers(any_source, call);
  call.bytes = arguments.bytes();
  if (!call.bytes && method->name == "Comm.Allreduce") call.bytes = arguments.bytes_of_result();
  return call;
}

}  // namespace pysample::cpython
