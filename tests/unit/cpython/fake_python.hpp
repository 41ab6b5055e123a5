// The structures of a CPython process, laid out in a FakeMemory as a version's Layout says.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "fake_memory.hpp"
#include "pysample/cpython/stack_reader.hpp"

namespace pysample::testing {

using os::Address;

// It serves 3.8, 3.11 and 3.12. Every structure has a page of its own.
class FakePython {
 public:
  static constexpr std::uint32_t kLocalCount = 2;
  static constexpr std::uint64_t kHeapType = 1U << 9;

  struct Thread {
    pid_t tid = 0;
    Address state = 0;
    Address cframe = 0;  // The current one, from 3.11.
    Address frame = 0;   // The innermost one.
  };

  explicit FakePython(int minor);

  // A type of that name. Without a tp_call, its instances cannot be called.
  Address add_type(const std::string& name, Address call = 0, std::uint64_t flags = 0);
  Address add_object(Address type);
  Address add_str(const std::string& text);
  void write_str(Address object, const std::string& text);
  Address add_instance(const std::string& attribute, Address value);
  // A built-in function of a module, or a method that is bound to `self`.
  Address add_built_in(const std::string& name, Address function, Address self = 0);

  // The code of `return outer(inner(1))`, all on the line after `first_line`.
  Address add_code(const std::string& name, const std::string& file = "app.py",
                   std::uint32_t first_line = 10);
  // Puts another code object at the address of an old one. Its name and its bytecode take the old
  // one's addresses too, as they do when an allocator hands out what was just freed.
  void replace_code(Address code, const std::string& name, const std::string& bytecode);
  // The byte offset of the call to `inner`, and the slot of the value stack that holds `inner`.
  [[nodiscard]] std::uint32_t inner_call() const;
  [[nodiscard]] std::uint32_t inner_slot() const { return minor_ < 11 ? 1 : 3; }
  [[nodiscard]] std::string bytecode() const;

  Thread add_thread(pid_t tid);
  // Makes the state say that it belongs to that thread, in the one or two fields that tell.
  void set_pthread(const Thread& thread, pid_t tid);
  void set_stated_tid(const Thread& thread, pid_t tid);
  void give_gil(const Thread& thread);

  // Pushes a frame at inner_call(). A frame that C code calls starts a new run of the eval loop.
  Address call_from_c(Thread& thread, Address code);
  Address call_from_python(Thread& thread, Address code);
  void return_from_all(Thread& thread);
  void set_instruction(Address frame, Address code, std::uint32_t byte_offset);
  void set_slot(Address frame, std::uint32_t slot, Address value);

  // Throws if the reader refuses the stack.
  cpython::PythonStack read(pid_t tid, cpython::FrameHistory* history = nullptr);
  bool is_refused(pid_t tid);

  FakeMemory memory;
  cpython::Runtime runtime;
  const cpython::Layout& layout = runtime.layout;
  cpython::StackReader reader{runtime};

 private:
  Address named_type(const std::string& name, Address call = 0);
  Address add_bytes(const std::string& bytes);
  Address add_c_string(const std::string& text);
  void link(Thread& thread, Address frame);

  int minor_;
  Address interpreter_ = 0;
  Address metatype_ = 0;
  std::uint32_t serial_ = 0;
  std::map<std::string, Address> types_;
  std::map<pid_t, Address> pthreads_;
  std::unordered_set<pid_t> tids_;
};

// The names of the stack's functions, innermost first.
std::vector<std::string> names_of(const cpython::PythonStack& stack);

}  // namespace pysample::testing
