#include "pysample/cpython/operand_reader.hpp"

#include <bit>
#include <cmath>
#include <map>
#include <numeric>

#include "pysample/cpython/objects.hpp"
#include "pysample/os/memory_copy.hpp"

namespace pysample::cpython {
namespace {

using profile::Operation;
using Operand = Operation::Operand;

// A class can be freed and its address be used again, so the types are forgotten now and then.
constexpr std::uint32_t kReadingsBeforeForgetting = 4096;
constexpr int kMaxClassDepth = 10;
// The first items of a list stand for all of them.
constexpr std::uint64_t kItemsRead = 4;
// An operand grows if it is this many times as large as all that is added to it.
constexpr double kFarLarger = 4;

// Sizes are rounded, so that a recording has few different ones. What grows needs finer steps.
std::uint64_t size_class(double elements, bool grows) {
  constexpr double kLargest = 0x1p62;
  constexpr int kBitsKept = 3;
  const auto size = static_cast<std::uint64_t>(std::min(elements, kLargest));
  if (!grows) return size == 0 ? 0 : std::bit_ceil(size);
  const int dropped = std::max(0, static_cast<int>(std::bit_width(size)) - kBitsKept);
  return size >> dropped << dropped;
}

}  // namespace

// What is known of several operands together.
struct OperandReader::Sum {
  Operand operand = Operand::Number;
  double largest = 0, all = 0;
  double asked = 1;  // The product of the whole numbers, which may be the shape of the result.
  bool is_flat = false, has_unknown = false;

  void add(Operand kind, double elements, bool has_one_dimension = false) {
    operand = std::max(operand, kind);
    if (elements > largest) std::tie(largest, is_flat) = std::pair(elements, has_one_dimension);
    all += elements;
  }
  void write_to(Operation& operation) const {
    operation.operand = operand;
    operation.is_flat = is_flat;
    operation.has_unknown_operand = has_unknown;
    operation.grows = operation.grows && largest >= kFarLarger * (all - largest);
    operation.size =
        size_class(operation.grows ? largest : std::max(largest, asked), operation.grows);
  }
};

double OperandReader::Shape::elements_from(std::size_t dimension) const {
  return std::accumulate(lengths.begin() + std::min(dimension, count), lengths.begin() + count, 1.0,
                         std::multiplies<double>());
}

void OperandReader::begin(os::Memory& memory, os::Memory& live) {
  memory_ = &memory;
  live_ = &live;
  hash_ = first_list_ = 0;
  if (++readings_ % kReadingsBeforeForgetting == 0) types_.clear();
}

OperandReader::Type OperandReader::classify(Address type) {
  static const std::map<std::string_view, Type> known{
      {"int", Type::Int},
      {"float", Type::Sizeless},
      {"complex", Type::Sizeless},
      {"NoneType", Type::Sizeless},
      {"type", Type::Sizeless},
      {"slice", Type::Sizeless},
      {"ellipsis", Type::Sizeless},
      {"numpy.dtype", Type::Sizeless},
      {"torch.dtype", Type::Sizeless},
      {"numpy.ufunc", Type::Sizeless},
      {"numpy.random._generator.Generator", Type::Sizeless},
      {"numpy.random.mtrand.RandomState", Type::Sizeless},
      {"numpy.generic", Type::Element},
      {"str", Type::Text},
      {"bytes", Type::Text},
      {"list", Type::List},
      {"tuple", Type::Tuple},
      {"numpy.ndarray", Type::Array},
      {"torch._C.TensorBase", Type::Tensor},
      {"torch._C._TensorBase", Type::Tensor},
      {"NDFrame", Type::Frame},
      {"IndexOpsMixin", Type::Series},
      {"_LocationIndexer", Type::Indexer},
      {"_ScalarAccessIndexer", Type::Indexer},
      {"iterator", Type::SequenceIterator}};
  os::CachedMemory memory(*live_);
  for (int depth = 0; depth < kMaxClassDepth && type != 0; ++depth) {
    const auto found = known.find(name_of_type(memory, layout_, type));
    if (found != known.end()) return found->second;
    type = memory.pointer(type + layout_.object.type_base());
  }
  return Type::Unknown;
}

OperandReader::Type OperandReader::type_of(Address object) {
  if (object == 0) return Type::Sizeless;
  const auto [entry, is_new] = types_.try_emplace(memory_->pointer(object + layout_.object.type()));
  if (is_new) entry->second = classify(entry->first);
  // A loop's counter often has the address of the one before it, so its value counts too.
  const Address digits =
      entry->second == Type::Int ? object + layout_.object.header + sizeof object : 0;
  hash_ = (hash_ ^ object ^ (digits != 0 ? memory_->read<std::uint32_t>(digits).value_or(0) : 0)) *
          0x9E3779B97F4A7C15;
  if (first_list_ == 0 && (entry->second == Type::List || entry->second == Type::Tuple))
    first_list_ = object;
  return entry->second;
}

// PyTorch keeps a tensor's number of dimensions, five lengths, five strides, an offset and its
// number of elements in a row. Their place changes with the version, but only there do they agree.
std::optional<OperandReader::Shape> OperandReader::shape_of_tensor(Address object) {
  constexpr std::size_t kFirstPlace = 6, kLastPlace = 12, kElements = 12;
  const Address field = object + layout_.object.header;
  // Before version 2.10, a flag comes before the pointer.
  Address tensor = memory_->pointer(field);
  if (tensor <= UINT8_MAX || memory_->pointer(tensor) == 0)
    tensor = memory_->pointer(field + sizeof(Address));
  const auto words = memory_->array<std::uint64_t>(tensor, kLastPlace + kElements + 1);
  for (std::size_t place = kFirstPlace; place + kElements < words.size(); ++place) {
    if (words[place] > Shape::kMaxDimensions) continue;
    Shape shape{words[place]};
    std::copy_n(&words[place + 1], shape.count, shape.lengths.begin());
    if (words[place + kElements] != 0 &&
        shape.elements_from(0) == static_cast<double>(words[place + kElements]))
      return shape;
  }
  return std::nullopt;
}

std::optional<OperandReader::Shape> OperandReader::shape_of(Address object, Type type) {
  if (type == Type::Tensor) return shape_of_tensor(object);
  const Address fields = object + layout_.object.header;
  // Python's objects take their own time, however few of them an array has.
  const Address dtype = memory_->pointer(fields + 5 * sizeof(Address));
  if (memory_->read<char>(dtype + layout_.object.header + sizeof(Address)) == 'O')
    return std::nullopt;
  Shape shape{memory_->read<std::uint32_t>(fields + sizeof(Address)).value_or(UINT32_MAX)};
  const bool is_read = shape.count <= Shape::kMaxDimensions &&
                       memory_->read(memory_->pointer(fields + 2 * sizeof(Address)),
                                     shape.lengths.data(), shape.count * sizeof(std::uint64_t));
  return is_read ? std::optional(shape) : std::nullopt;
}

std::vector<Address> OperandReader::first_items(Address sequence, Type type) {
  const Address length = sequence + layout_.object.length();
  const Address items = type == Type::List ? memory_->pointer(length + sizeof(Address))
                                           : sequence + layout_.object.tuple_items;
  return memory_->array<Address>(items, std::min(memory_->pointer(length), kItemsRead));
}

void OperandReader::add(Address object, Sum& sum) {
  const auto length = [&] {
    return static_cast<double>(memory_->pointer(object + layout_.object.length()));
  };
  switch (const Type type = type_of(object)) {
    case Type::Sizeless:
    case Type::Int:
      return;
    case Type::Element:
      return sum.add(Operand::Element, 1);
    case Type::Text:
      return sum.add(Operand::Text, length());
    case Type::List:
    case Type::Tuple:
      return sum.add(Operand::List, length());
    case Type::Array:
    case Type::Tensor:
      if (const auto shape = shape_of(object, type)) {
        return sum.add(type == Type::Array ? Operand::Array : Operand::Tensor,
                       shape->elements_from(0), shape->count == 1);
      }
      break;
    case Type::Frame:
    case Type::Series:
      sum.add(Operand::Table, 0);
      break;
    default:
      break;
  }
  sum.has_unknown = true;
}

void OperandReader::add_argument(Address object, Sum& sum) {
  const auto ask = [&](Address number) {
    if (type_of(number) == Type::Int)
      sum.asked *= std::max(1, read_small_int(*memory_, layout_, number).value_or(INT32_MAX));
  };
  add(object, sum);
  ask(object);
  const Type type = type_of(object);
  if (type != Type::List && type != Type::Tuple) return;
  for (const Address item : first_items(object, type)) {
    add(item, sum);
    if (type == Type::Tuple) ask(item);
  }
}

void OperandReader::read_operator(std::span<const Address> objects, Operation& operation) {
  Sum sum;
  for (const Address object : objects) add(object, sum);
  sum.write_to(operation);
}

void OperandReader::read_call(std::span<const Address> objects, bool is_of_library,
                              Operation& operation) {
  if (!is_of_library) return read_operator(objects, operation);
  Sum sum;
  for (const Address object : objects) add_argument(object, sum);
  sum.write_to(operation);
}

void OperandReader::read_index(Address container, Address key, Address value,
                               Operation& operation) {
  const Type type = type_of(container);
  const bool is_table = type == Type::Frame || type == Type::Series || type == Type::Indexer;
  if (!is_table && type != Type::Array && type != Type::Tensor) {
    operation.has_unknown_operand = type == Type::Unknown;
    return;
  }
  const std::vector<Address> keys =
      type_of(key) == Type::Tuple ? first_items(key, Type::Tuple) : std::vector{key};
  const auto is_single = [&](Address part) {
    const Type kind = type_of(part);
    return kind == Type::Int || kind == Type::Element || (is_table && kind == Type::Text);
  };
  Sum sum;
  if (is_table) {
    const bool is_one = std::ranges::all_of(keys, is_single) && (type != Type::Frame || value == 0);
    sum.add(type == Type::Frame && is_one ? Operand::Column : Operand::Table, is_one ? 1 : 0);
    sum.has_unknown = !is_one;
  } else if (auto shape = shape_of(container, type)) {
    // A slice counts as its whole dimension, and the value that is stored tells more if it can.
    add(value, sum);
    const bool has_array_value = sum.operand >= Operand::Array;
    for (std::size_t index = 0; index < keys.size(); ++index) {
      if (is_single(keys[index]) && index < shape->count) shape->lengths.at(index) = 1;
      add(keys[index], sum);
    }
    const bool is_slice = key == 0 || type_of(key) == Type::Sizeless;
    sum.add(type == Type::Array ? Operand::Array : Operand::Tensor,
            has_array_value && is_slice && shape->count == 1 ? 0 : shape->elements_from(0));
  } else {
    sum.has_unknown = true;
  }
  operation.grows = false;
  sum.write_to(operation);
}

void OperandReader::read_iteration(Address iterator, Operation& operation) {
  // Such an iterator has its position, and then its sequence.
  const Address sequence =
      type_of(iterator) == Type::SequenceIterator
          ? memory_->pointer(iterator + layout_.object.header + sizeof(Address))
          : iterator;
  const Type type = type_of(sequence);
  const auto shape =
      type == Type::Array || type == Type::Tensor ? shape_of(sequence, type) : std::nullopt;
  if (!shape) return;
  operation.operand = type == Type::Array ? Operand::Array : Operand::Tensor;
  // A row is only a view, so taking it costs no more than taking an element.
  operation.size = 1;
}

}  // namespace pysample::cpython
