// The CPython of this process, and the frames of the calling thread. A thread's own frames stand
// still while it allocates, so they can be read without the GIL.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace pysample::collector {

// False if the process has no CPython that the layer knows. Call this before the functions below.
bool recognise_interpreter();
std::uint32_t line_format();
bool has_thread_state();
// Python is about to free its modules, and the states of threads that still run.
bool is_finalizing();

// A request for memory.
struct Request {
  std::size_t size;
  // The return address of a call to the C library. It is null for a call to Python's allocator,
  // which no signal handler can make.
  const void* caller = nullptr;
  bool holds_gil = false;  // False if that is not known.

  [[nodiscard]] bool is_to_python() const { return caller == nullptr; }
};

// A number that mostly differs between the places that allocate, and is far cheaper than a stack.
std::uint64_t identify_place(const Request& request);

// The content of a str or a bytes object.
struct Content {
  const char* bytes;
  std::size_t size;
  std::uint32_t character_size;
};

struct Frame {
  Content name, file, line_table;
  std::uint32_t first_line;
  std::int32_t instruction;    // In bytes.
  std::uint64_t function_key;  // A hash of the contents, since addresses are reused.
};

struct Stack {
  static constexpr std::size_t kMaxFrames = 1024;

  std::size_t depth;
  bool is_too_deep, is_unreadable;
  std::uint32_t cost;                    // Of reading it, as a number of ordinary frames.
  std::array<Frame, kMaxFrames> frames;  // Innermost first.
};

// Only one thread may call this at a time.
void read_own_stack(const Request& request, Stack& stack);

}  // namespace pysample::collector
