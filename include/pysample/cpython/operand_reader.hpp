#pragma once

#include <span>
#include <unordered_map>

#include "pysample/cpython/layout.hpp"
#include "pysample/profile/operation.hpp"

namespace pysample::cpython {

// Tells the kinds and sizes of the objects that an instruction works on. It never reads the
// content of an array or a string. An operand may have been freed already, so any answer can be
// that for garbage.
class OperandReader {
 public:
  explicit OperandReader(const Layout& layout) : layout_(layout) {}

  // The objects come from `memory`, and types that are new from `live`.
  void begin(os::Memory& memory, os::Memory& live);

  // Each of these fills in what `operation` says of its operands. They leave `grows` set only if
  // one operand is far larger than the others.
  void read_operator(std::span<const Address> objects, profile::Operation& operation);
  // A library's function works on the items of a list, and may take a number for a size.
  void read_call(std::span<const Address> objects, bool is_of_library,
                 profile::Operation& operation);
  // `key` is 0 for a slice, and `value` is 0 unless it is stored.
  void read_index(Address container, Address key, Address value, profile::Operation& operation);
  void read_iteration(Address iterator, profile::Operation& operation);

  // These describe the objects that have been looked at since `begin`.
  [[nodiscard]] std::uint64_t hash_of_objects() const { return hash_; }
  [[nodiscard]] Address first_list() const { return first_list_; }

 private:
  enum class Type : std::uint8_t {
    Unknown,
    Sizeless,
    Int,
    Element,
    Text,
    List,
    Tuple,
    Array,
    Tensor,
    Frame,
    Series,
    Indexer,  // Such as a frame's iloc.
    SequenceIterator,
  };
  struct Shape {
    static constexpr std::size_t kMaxDimensions = 5;
    std::size_t count = 0;
    std::array<std::uint64_t, kMaxDimensions> lengths{};

    [[nodiscard]] double elements_from(std::size_t dimension) const;
  };
  struct Sum;

  Type type_of(Address object);
  Type classify(Address type);
  std::optional<Shape> shape_of(Address object, Type type);
  std::optional<Shape> shape_of_tensor(Address object);
  std::vector<Address> first_items(Address sequence, Type type);
  void add(Address object, Sum& sum);
  void add_argument(Address object, Sum& sum);

  const Layout& layout_;
  os::Memory* memory_ = nullptr;
  os::Memory* live_ = nullptr;
  std::unordered_map<Address, Type> types_;
  std::uint64_t hash_ = 0;
  Address first_list_ = 0;
  std::uint32_t readings_ = 0;
};

}  // namespace pysample::cpython
