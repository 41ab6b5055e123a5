#include "greenlets.hpp"

#include "pysample/cpython/objects.hpp"

namespace pysample::cpython {
namespace {

// After its header, a greenlet has its weak references, its dict, and a pointer to a C++ object.
constexpr Offset kGreenletImplementation = 16;
constexpr Offset kGreenletFieldBytes = 24;
// In that object, the place of the innermost frame differs between versions of greenlet and of
// Python, but lies within this many words.
constexpr std::size_t kGreenletWords = 20;
// The bounds of the greenlet's C stack lie this many words before the frame.
constexpr std::size_t kStackStartBeforeFrame = 6;
constexpr std::size_t kStackEndBeforeFrame = 5;
constexpr Address kStackEndOfMainGreenlet = ~Address{0};

}  // namespace

bool is_greenlet_type(os::Memory& memory, const Layout& layout, Address type) {
  return name_of_type(memory, layout, type) == "greenlet.greenlet" &&
         memory.read<std::int64_t>(type + layout.object.type_basic_size()) ==
             layout.object.header + kGreenletFieldBytes;
}

std::optional<ParkedGreenlet> read_greenlet(os::Memory& memory, const Layout& layout,
                                            Address greenlet) {
  const auto words = memory.array<Address>(
      memory.pointer(greenlet + layout.object.header + kGreenletImplementation), kGreenletWords);
  for (std::size_t index = kStackStartBeforeFrame; index < words.size(); ++index) {
    const Address object = words[index];
    const Address stack_start = words[index - kStackStartBeforeFrame];
    const Address stack_end = words[index - kStackEndBeforeFrame];
    if (object == 0 || stack_start == 0 || stack_start >= stack_end) continue;
    if (name_of_type(memory, layout, memory.pointer(object + layout.object.type())) != "frame")
      continue;
    const Offset inside = layout.frame.in_frame_object;
    return ParkedGreenlet{inside != kAbsent ? memory.pointer(object + inside) : object,
                          stack_end == kStackEndOfMainGreenlet};
  }
  return std::nullopt;
}

}  // namespace pysample::cpython
